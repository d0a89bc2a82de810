package server

import "github.com/clusterctl/clusterctl/reconcile/api"

func sendBackup(*call) ([]byte, error) {
	return nil, refuse(api.Invalid, "backup is not yet supported")
}
