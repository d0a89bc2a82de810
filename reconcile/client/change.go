package client

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// These take an id, as Cancel does. A request without a key gets one, as in Apply.

// Update changes a submitted job that is live, and returns it.
func (c *Client) Update(ctx context.Context, id schema.JobID, request api.UpdateRequest) (api.Job, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retryChange[api.Job](ctx, c, c.timeout, Request{Route: api.UpdateRoute, Name: id.String(), Body: request}, "clusterctl jobs "+id.String())
}

// DryRunUpdate says what Update would lead to, or refuses as it would. It changes nothing.
func (c *Client) DryRunUpdate(ctx context.Context, id schema.JobID, update api.JobUpdate) (api.UpdatePreview, error) {
	return retry[api.UpdatePreview](ctx, c, planTimeouts*c.timeout, Request{Route: api.DryRunUpdateRoute, Name: id.String(), Body: update})
}

// Requeue asks for a job's running tasks to stop and wait again, and returns the job.
func (c *Client) Requeue(ctx context.Context, id schema.JobID, request api.RequeueRequest) (api.Job, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retryChange[api.Job](ctx, c, c.timeout, Request{Route: api.RequeueRoute, Name: id.String(), Body: request}, "clusterctl explain "+id.String())
}

// CancelTasks asks for the tasks of an array with some indexes to end, and returns the job.
func (c *Client) CancelTasks(ctx context.Context, id schema.JobID, tasks schema.IndexSet) (api.Job, error) {
	return retry[api.Job](ctx, c, c.timeout, Request{Route: api.CancelTasksRoute, Name: id.String(), Body: api.CancelTasksRequest{Tasks: tasks}})
}

// Retry submits a finished job again, and returns the new job.
func (c *Client) Retry(ctx context.Context, id schema.JobID, request api.RetryRequest) (api.Job, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retryChange[api.Job](ctx, c, c.timeout, Request{Route: api.RetryRoute, Name: id.String(), Body: request}, "clusterctl jobs --all")
}
