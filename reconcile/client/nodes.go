package client

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// DrainNodes keeps new tasks off all of the nodes, or none. Evicted tasks may still be stopping.
func (c *Client) DrainNodes(ctx context.Context, request api.DrainRequest) (api.DrainResult, error) {
	return retry[api.DrainResult](ctx, c, c.timeout, Request{Route: api.DrainRoute, Body: request})
}

// DryRunDrain says whom DrainNodes would evict, and changes nothing.
func (c *Client) DryRunDrain(ctx context.Context, request api.DrainRequest) (api.DrainPreview, error) {
	return retry[api.DrainPreview](ctx, c, c.timeout, Request{Route: api.DryRunDrainRoute, Body: request})
}

// ResumeNodes ends the operators' drains of all of the nodes, or none, and returns them by name.
func (c *Client) ResumeNodes(ctx context.Context, request api.ResumeRequest) ([]api.ResumedNode, error) {
	return retry[[]api.ResumedNode](ctx, c, c.timeout, Request{Route: api.ResumeRoute, Body: request})
}

// RemoveNodes forgets all of the nodes, or none. A request without a key gets one, as in Apply.
func (c *Client) RemoveNodes(ctx context.Context, request api.RemoveRequest) error {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	_, err := retry[struct{}](ctx, c, c.timeout, Request{Route: api.RemoveRoute, Body: request})
	return err
}

// ClearDevice forgets a device's faults. A request without a key gets one, as in Apply.
func (c *Client) ClearDevice(ctx context.Context, request api.ClearRequest) (api.ClearResult, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retry[api.ClearResult](ctx, c, c.timeout, Request{Route: api.ClearRoute, Body: request})
}
