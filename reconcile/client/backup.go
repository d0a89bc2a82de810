package client

import (
	"context"
	"io"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Backup copies a backup file of the cluster, unchecked. It needs an admin's token.
func (c *Client) Backup(ctx context.Context, file io.Writer) error {
	return c.download(ctx, Request{Route: api.BackupRoute}, file)
}
