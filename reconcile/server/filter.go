package server

import (
	"cmp"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const maxCancelRequestBytes = 16 << 10

func listJobs(c *call) ([]api.Job, error) {
	all, allErr := c.flag("all")
	mine, mineErr := c.flag("mine")
	since, sinceErr := c.time("since")
	liveSince, liveSinceErr := c.time("live_since")
	limit, limitErr := c.number("limit", 31)
	before, beforeErr := c.number("before", 63)
	brief, briefErr := c.flag("brief")
	if err := cmp.Or(allErr, mineErr, sinceErr, liveSinceErr, limitErr, beforeErr, briefErr, c.checkNotEmpty("user", "queue", "node")); err != nil {
		return nil, err
	}
	filter := api.JobFilter{
		Mine: mine, Since: since, LiveSince: liveSince,
		User: schema.UserName(c.query.Get("user")), Queue: schema.QueueName(c.query.Get("queue")), Node: schema.NodeName(c.query.Get("node")),
	}
	if c.query.Has("state") {
		for state := range strings.SplitSeq(c.query.Get("state"), ",") {
			filter.States = append(filter.States, schema.JobState(state))
		}
	}
	if err := filter.Check(); err != nil {
		return nil, err
	}
	return c.leader.Jobs(c.Context(), c.caller.Onlooker(), api.JobQuery{JobFilter: filter, All: all, Limit: int(limit), Before: schema.JobID(before), Brief: brief}) //nolint:gosec // It is not negative.
}

func getJob(c *call) (api.Job, error) {
	changes, changesErr := c.flag("changes")
	brief, briefErr := c.flag("brief")
	if err := cmp.Or(changesErr, briefErr); err != nil {
		return api.Job{}, err
	}
	watch := api.JobWatch{After: api.Revision(c.query.Get("after")), Changes: changes, Brief: brief}
	if watch.Changes && watch.After == "" {
		return api.Job{}, api.Errorf(api.Invalid, "changes needs after, the revision that they count from")
	}
	return c.leader.Job(c.Context(), c.caller.Onlooker(), c.PathValue("job"), watch)
}

// checkNotEmpty refuses an empty filter, as from an unset variable, which would match everyone's jobs.
func (c *call) checkNotEmpty(names ...string) error {
	for _, name := range names {
		if c.query.Has(name) && c.query.Get(name) == "" {
			return api.Errorf(api.Invalid, "%s is empty: leave it out to count all", name)
		}
	}
	return nil
}
