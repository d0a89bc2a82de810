package server

import "github.com/clusterctl/clusterctl/reconcile/api"

// maxNodeListBytes is the size of the largest request that names nodes.
const maxNodeListBytes = 4 << 20

func drainNodes(c *call, request api.DrainRequest) (api.DrainResult, error) {
	return c.leader.Drain(c.Context(), c.caller, request)
}

func resumeNodes(c *call, request api.ResumeRequest) ([]api.Node, error) {
	return c.leader.Resume(c.Context(), c.caller, request)
}

func removeNodes(c *call, request api.RemoveRequest) (struct{}, error) {
	return struct{}{}, c.leader.Remove(c.Context(), c.caller, request)
}

func clearDevice(c *call, request api.ClearRequest) (api.ClearResult, error) {
	return c.leader.Clear(c.Context(), c.caller, request)
}
