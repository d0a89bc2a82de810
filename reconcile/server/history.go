package server

import (
	"fmt"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func listVersions(c *call) ([]api.Applied, error) {
	before, err := c.number("before", 63)
	if err != nil {
		return nil, err
	}
	return c.leader.History(c.Context(), schema.Version(before))
}

func getSpec(c *call) (*schema.Spec, error) {
	number, err := strconv.ParseUint(c.PathValue("version"), 10, 63)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "a version is a whole number, not %.40q", c.PathValue("version"))
	}
	spec, err := c.leader.Spec(c.Context(), schema.Version(number))
	if err != nil {
		return nil, err
	}
	exported := "the live configuration"
	if number != 0 {
		exported = fmt.Sprint("version ", number)
	}
	return spec, c.leader.NoteRead(c.Context(), c.caller, api.EventExport, exported)
}
