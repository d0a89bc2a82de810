package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// planTimeouts is how many times the usual timeout the planning of a large cluster may take.
const planTimeouts = 6

// JobRef is a job's id, or a name that is unambiguous.
type JobRef string

// ByID returns the reference to the job with this id.
func ByID(id schema.JobID) JobRef { return JobRef(id.String()) }

// Status returns the cluster at a glance.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return retry[api.Status](ctx, c, c.timeout, Request{Route: api.StatusRoute})
}

// Plan says what applying a configuration would change. It changes nothing.
func (c *Client) Plan(ctx context.Context, request api.PlanRequest) (api.Plan, error) {
	return retry[api.Plan](ctx, c, planTimeouts*c.timeout, Request{Route: api.PlanRoute, Body: request})
}

// Apply commits a configuration. A request without a key gets one, so that it takes effect
// once however often it is sent.
func (c *Client) Apply(ctx context.Context, request api.ApplyRequest) (api.ApplyResult, error) {
	if err := request.Basis.CheckWhole(); err != nil {
		return api.ApplyResult{}, err
	}
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retryChange[api.ApplyResult](ctx, c, planTimeouts*c.timeout, Request{Route: api.ApplyRoute, Body: request}, "clusterctl history")
}

// Submit submits all of the jobs or none, and returns them in the request's order. A request
// without a key gets one, as in Apply. Start each spec from schema.NewJobSpec, which has the defaults.
func (c *Client) Submit(ctx context.Context, request api.SubmitRequest) ([]api.Job, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	request.Jobs = api.PackScripts(request.Jobs)
	return retryChange[[]api.Job](ctx, c, c.timeout, Request{Route: api.SubmitRoute, Body: request}, "clusterctl jobs --all")
}

// DryRun says what would become of jobs if they were submitted now, in the request's order.
// It changes nothing.
func (c *Client) DryRun(ctx context.Context, request api.DryRunRequest) ([]api.Preview, error) {
	request.Jobs = api.PackScripts(request.Jobs)
	return retry[[]api.Preview](ctx, c, planTimeouts*c.timeout, Request{Route: api.DryRunRoute, Body: request})
}

// LiveJobs returns the jobs that have not finished, by id.
func (c *Client) LiveJobs(ctx context.Context) ([]api.Job, error) {
	return c.Jobs(ctx, api.JobQuery{})
}

// AllJobs returns the live jobs and the finished ones that the cluster still keeps, by id.
func (c *Client) AllJobs(ctx context.Context) ([]api.Job, error) {
	return c.Jobs(ctx, api.JobQuery{All: true})
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, job JobRef) (api.Job, error) {
	return retryNamed[api.Job](ctx, c, c.timeout, Request{Route: api.JobRoute, Name: string(job)})
}

// JobAfter returns a job once its revision is another, or as it is after api.LongPoll.
func (c *Client) JobAfter(ctx context.Context, id schema.JobID, revision api.Revision) (api.Job, error) {
	return c.WatchJob(ctx, ByID(id), api.JobWatch{After: revision})
}

// WatchJob is JobAfter that can also ask for fewer tasks. api.Job's Updated takes in an answer with only changes.
func (c *Client) WatchJob(ctx context.Context, job JobRef, watch api.JobWatch) (api.Job, error) {
	values, timeout := parameters{}, c.timeout
	values.set("after", string(watch.After), watch.After != "")
	values.set("changes", "true", watch.Changes)
	values.set("brief", "true", watch.Brief)
	if watch.After != "" {
		timeout += api.LongPoll
	}
	return retryNamed[api.Job](ctx, c, timeout, Request{Route: api.JobRoute, Name: string(job), Query: url.Values(values)})
}

// Explain says why a job waits and when it may start, and how its earlier attempts ended.
func (c *Client) Explain(ctx context.Context, job JobRef) (api.Explanation, error) {
	return retryNamed[api.Explanation](ctx, c, c.timeout, Request{Route: api.ExplainRoute, Name: string(job)})
}

// Cancel asks for a job to end, and returns it. Its tasks may still be stopping. A finished
// job stays as it is. It takes an id, since a name may mean another job by the time of a retry.
func (c *Client) Cancel(ctx context.Context, id schema.JobID) (api.Job, error) {
	return retry[api.Job](ctx, c, c.timeout, Request{Route: api.CancelRoute, Name: id.String()})
}

// Logs returns a page of one attempt's output. CopyLogs goes through them all.
func (c *Client) Logs(ctx context.Context, id schema.JobID, query api.LogQuery) (api.LogPage, error) {
	values := url.Values{
		"task":    {strconv.Itoa(query.Task)},
		"attempt": {strconv.Itoa(query.Attempt)},
		"offset":  {strconv.FormatInt(query.Offset, 10)},
		"wait":    {strconv.FormatBool(query.Wait)},
	}
	if query.Tail != nil {
		values.Set("tail", strconv.Itoa(*query.Tail))
	}
	if query.Timestamps {
		values.Set("timestamps", "true")
	}
	return retry[api.LogPage](ctx, c, c.timeout+api.LongPoll, Request{Route: api.LogsRoute, Name: id.String(), Query: values})
}

// Nodes returns every node, by name.
func (c *Client) Nodes(ctx context.Context) ([]api.Node, error) {
	return retry[[]api.Node](ctx, c, c.timeout, Request{Route: api.NodesRoute})
}

// Node returns one node.
func (c *Client) Node(ctx context.Context, name schema.NodeName) (api.Node, error) {
	return retryNamed[api.Node](ctx, c, c.timeout, Request{Route: api.NodeRoute, Name: string(name)})
}

// Queues returns every queue: each before its children, and siblings by name.
func (c *Client) Queues(ctx context.Context) ([]api.Queue, error) {
	return retry[[]api.Queue](ctx, c, c.timeout, Request{Route: api.QueuesRoute})
}

// retryNamed first refuses what is no name, since "" or ".." in a path would mean another route.
func retryNamed[Answer any](ctx context.Context, c *Client, timeout time.Duration, request Request) (Answer, error) {
	if err := schema.CheckName(request.Name); err != nil {
		return *new(Answer), &api.Error{Code: api.Invalid, Message: err.Error()}
	}
	return retry[Answer](ctx, c, timeout, request)
}
