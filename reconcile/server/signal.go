package server

import "github.com/clusterctl/clusterctl/reconcile/api"

const maxSignalBytes = 4 << 10

func signalJob(c *call, request api.SignalRequest) (api.Job, error) {
	return c.leader.Signal(c.Context(), c.caller, c.PathValue("job"), request)
}
