package client

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Signal sends a signal to a job's running tasks. A request without a key gets one, as in Apply,
// so that a retry sends no second signal.
func (c *Client) Signal(ctx context.Context, job JobRef, request api.SignalRequest) (api.Job, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retryNamed[api.Job](ctx, c, c.timeout, Request{Route: api.SignalRoute, Name: string(job), Body: request})
}
