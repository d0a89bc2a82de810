package server

import (
	"cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func listEvents(c *call) (api.EventPage, error) {
	mine, mineErr := c.flag("mine")
	wait, waitErr := c.flag("wait")
	since, sinceErr := c.time("since")
	after, afterErr := c.number("after", 63)
	before, beforeErr := c.number("before", 63)
	limit, limitErr := c.number("limit", 31)
	switch err := cmp.Or(mineErr, waitErr, sinceErr, afterErr, beforeErr, limitErr, c.checkNotEmpty("user", "job", "node")); {
	case err != nil:
		return api.EventPage{}, err
	case limit > api.MaxEventsPerPage:
		return api.EventPage{}, api.Errorf(api.Invalid, "limit is at most %d: ask for the rest with before", api.MaxEventsPerPage)
	case mine && c.query.Has("user"):
		return api.EventPage{}, api.Errorf(api.Invalid, "give mine or user, not both")
	case wait && before != 0:
		return api.EventPage{}, api.Errorf(api.Invalid, "give wait or before, not both")
	}
	return c.leader.Events(c.Context(), c.caller, api.EventQuery{
		User: schema.UserName(c.query.Get("user")), Mine: mine, Job: c.query.Get("job"), Node: schema.NodeName(c.query.Get("node")), Since: since,
		After: api.EventID(after), Before: api.EventID(before), Limit: int(limit), Wait: wait,
	})
}
