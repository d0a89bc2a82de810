package server

import (
	"cmp"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func getUsage(c *call) (api.Usage, error) {
	since, sinceErr := c.time("since")
	until, untilErr := c.time("until")
	if err := cmp.Or(sinceErr, untilErr, c.checkNotEmpty("queue", "user", "job")); err != nil {
		return api.Usage{}, err
	}
	query := api.UsageQuery{
		Since: since, Until: until,
		Queue: schema.QueueName(c.query.Get("queue")), User: schema.UserName(c.query.Get("user")), Job: c.query.Get("job"),
	}
	if c.query.Has("by") {
		for key := range strings.SplitSeq(c.query.Get("by"), ",") {
			query.By = append(query.By, api.UsageKey(key))
		}
	}
	if c.query.Has("splits") {
		for text := range strings.SplitSeq(c.query.Get("splits"), ",") {
			split, err := parseTime("each of splits", text)
			if err != nil {
				return api.Usage{}, err
			}
			query.Splits = append(query.Splits, split)
		}
	}
	return c.leader.Usage(c.Context(), query)
}

func (c *call) time(name string) (time.Time, error) {
	if !c.query.Has(name) {
		return time.Time{}, nil
	}
	return parseTime(name, c.query.Get(name))
}

func parseTime(name, text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, api.Errorf(api.Invalid, "%s is a time such as 2026-01-31T09:00:00Z, not %.60q", name, text)
	}
	return at, nil
}
