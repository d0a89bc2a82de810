package client

import (
	"context"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// ReportSync replaces the report that Status shows of the last sync.
func (c *Client) ReportSync(ctx context.Context, report api.SyncReport) (api.SyncStatus, error) {
	return retry[api.SyncStatus](ctx, c, c.timeout, Request{Route: api.SyncReportRoute, Body: report})
}
