package server

import "github.com/clusterctl/clusterctl/reconcile/internal/store"

// Etcd says how to reach an external etcd.
type Etcd struct {
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
}

// storeOptions means the embedded etcd in dir, unless there are endpoints.
func (e Etcd) storeOptions(dir string) store.Options {
	return store.Options{Dir: dir, Endpoints: e.Endpoints, CAFile: e.CAFile, CertFile: e.CertFile, KeyFile: e.KeyFile}
}
