package client

import (
	"context"
	"io"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// maxOutage is how long the cluster may stay away from a call that waits for a job.
const maxOutage = 10 * time.Minute

// Wait returns a job once it has finished. A job that has failed is no error: look at its State.
// Wait outlasts an outage of up to ten minutes. If ctx ends first, the job runs on.
func (c *Client) Wait(ctx context.Context, id schema.JobID) (api.Job, error) {
	job, err := outlast(ctx, maxOutage, func() (api.Job, error) { return c.Job(ctx, ByID(id)) })
	for err == nil && !job.State.Finished() {
		var news api.Job
		news, err = outlast(ctx, maxOutage, func() (api.Job, error) {
			return c.WatchJob(ctx, ByID(id), api.JobWatch{After: job.Revision, Changes: true})
		})
		job = job.Updated(news)
	}
	return job, err
}

// CopyLogs writes one attempt's output, from query.Offset or query.Tail, as far as there is any. With query.Wait
// it goes on until the attempt has ended, and outlasts outages as Wait does. A task that has
// never been placed has no attempt, which is an api.Conflict.
func (c *Client) CopyLogs(ctx context.Context, id schema.JobID, query api.LogQuery, stdout, stderr io.Writer) error {
	var patience time.Duration
	if query.Wait {
		patience = maxOutage
	}
	for {
		page, err := outlast(ctx, patience, func() (api.LogPage, error) { return c.Logs(ctx, id, query) })
		if err != nil {
			return err
		}
		for _, chunk := range page.Chunks {
			to := stdout
			if chunk.Stream == api.Stderr {
				to = stderr
			}
			if _, err := to.Write(chunk.Data); err != nil {
				return err
			}
		}
		if page.Done || !query.Wait && page.NextOffset == query.Offset {
			return nil
		}
		// An offset means nothing in the task's next attempt.
		query.Attempt, query.Offset, query.Tail = page.Attempt, page.NextOffset, nil
	}
}

// outlast repeats a call that fails for now, for at most so long after its first failure.
func outlast[Answer any](ctx context.Context, patience time.Duration, call func() (Answer, error)) (Answer, error) {
	answer, err := call()
	for failedAt := time.Now(); IsTemporary(err) && time.Since(failedAt) < patience; {
		select {
		case <-time.After(longestPause):
		case <-ctx.Done():
			return answer, ctx.Err()
		}
		answer, err = call()
	}
	return answer, err
}
