package client

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Usage returns what tasks have been charged, also those of jobs that the cluster no longer keeps.
func (c *Client) Usage(ctx context.Context, query api.UsageQuery) (api.Usage, error) {
	values := url.Values{}
	for name, at := range map[string]time.Time{"since": query.Since, "until": query.Until} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	var splits []string
	for _, split := range query.Splits {
		splits = append(splits, split.UTC().Format(time.RFC3339Nano))
	}
	by := make([]string, len(query.By))
	for index, key := range query.By {
		by[index] = string(key)
	}
	for name, value := range map[string]string{
		"splits": strings.Join(splits, ","), "by": strings.Join(by, ","), "queue": string(query.Queue), "user": string(query.User), "job": query.Job,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	return retry[api.Usage](ctx, c, planTimeouts*c.timeout, Request{Route: api.UsageRoute, Query: values})
}
