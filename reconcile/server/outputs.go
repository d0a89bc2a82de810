package server

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
)

func listOutputs(c *call) (api.Outputs, error) {
	spec, err := c.leader.Spec(c.Context(), 0)
	if err != nil {
		return nil, err
	}
	return api.OutputsOf(spec).Hidden(), nil
}

func listSensitiveOutputs(c *call) (api.Outputs, error) {
	spec, err := c.leader.Spec(c.Context(), 0)
	if err != nil {
		return nil, err
	}
	return api.OutputsOf(spec), c.leader.NoteRead(c.Context(), c.caller, api.EventExport, "the sensitive outputs")
}
