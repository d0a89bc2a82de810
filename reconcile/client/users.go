package client

import (
	"context"
	"crypto/rand"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// DisabledUsers lists them by name.
func (c *Client) DisabledUsers(ctx context.Context) ([]api.DisabledUser, error) {
	return retry[[]api.DisabledUser](ctx, c, c.timeout, Request{Route: api.DisabledUsersRoute})
}

// DisableUser revokes a user's tokens, and keeps their jobs from starting.
func (c *Client) DisableUser(ctx context.Context, request api.DisableRequest) (api.DisableResult, error) {
	return retry[api.DisableResult](ctx, c, c.timeout, Request{Route: api.DisableUserRoute, Body: request})
}

// EnableUser lets a disabled user's jobs start again.
func (c *Client) EnableUser(ctx context.Context, name schema.UserName) error {
	request := api.EnableRequest{Name: name, Key: api.IdempotencyKey(rand.Text())}
	_, err := retry[struct{}](ctx, c, c.timeout, Request{Route: api.EnableUserRoute, Body: request})
	return err
}
