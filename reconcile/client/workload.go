package client

import (
	"context"
	"net/url"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// LiveWorkload returns the live jobs as a simulation replays them.
func (c *Client) LiveWorkload(ctx context.Context) (api.Workload, error) {
	return c.workload(ctx, nil)
}

// AllWorkload is LiveWorkload with the finished jobs that the cluster still keeps.
func (c *Client) AllWorkload(ctx context.Context) (api.Workload, error) {
	return c.workload(ctx, url.Values{"all": {"true"}})
}

// JobWorkload returns a workload of one job.
func (c *Client) JobWorkload(ctx context.Context, job JobRef) (api.Workload, error) {
	return c.workload(ctx, url.Values{"job": {string(job)}})
}

func (c *Client) workload(ctx context.Context, query url.Values) (api.Workload, error) {
	return retry[api.Workload](ctx, c, c.timeout, Request{Route: api.WorkloadRoute, Query: query})
}

// Fleet returns every node as it describes itself, by name.
func (c *Client) Fleet(ctx context.Context) ([]schema.Node, error) {
	return retry[[]schema.Node](ctx, c, c.timeout, Request{Route: api.FleetRoute})
}

// NodeFleet returns a fleet of one node.
func (c *Client) NodeFleet(ctx context.Context, name schema.NodeName) ([]schema.Node, error) {
	return retry[[]schema.Node](ctx, c, c.timeout, Request{Route: api.FleetRoute, Query: url.Values{"node": {string(name)}}})
}
