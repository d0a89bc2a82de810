package client

import (
	"context"
	"net/url"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Names returns the first api.MaxNames names of a kind that start with a prefix.
func (c *Client) Names(ctx context.Context, kind api.NameKind, prefix string) ([]string, error) {
	return retry[[]string](ctx, c, c.timeout, Request{Route: api.NamesRoute, Name: string(kind), Query: url.Values{"prefix": {prefix}}})
}
