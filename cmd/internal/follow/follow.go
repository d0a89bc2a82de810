// Package follow watches a job to its end and copies its tasks' output, through restarts of
// the tasks and of the server.
package follow

import (
	"context"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxOutage is how long a server may stay away before a follower gives up.
	maxOutage  = 10 * time.Minute
	retryPause = 250 * time.Millisecond
	// maxRequests is how many pages of output are asked for at once.
	maxRequests = 32
)

// Follower follows jobs on one cluster.
type Follower struct {
	Options
	client   *client.Client
	streams  *console.Console
	requests chan struct{}
	screen   screen
}

// New returns a follower that writes to streams.
func New(cluster *client.Client, streams *console.Console) *Follower {
	return &Follower{client: cluster, streams: streams, requests: make(chan struct{}, maxRequests)}
}

// Wait returns a job once it has finished. It calls seen with job and with each later state.
// If job is brief, those may have only the tasks that have changed.
func (f *Follower) Wait(ctx context.Context, job api.Job, seen func(api.Job)) (api.Job, error) {
	isBrief := job.Summary != nil
	for seen(job); !job.State.Finished(); seen(job) {
		next, err := f.persist(ctx, func(afterFailure bool) (api.Job, error) {
			if afterFailure {
				return f.client.WatchJob(ctx, client.ByID(job.ID), api.JobWatch{Brief: isBrief})
			}
			return f.client.WatchJob(ctx, client.ByID(job.ID), api.JobWatch{After: job.Revision, Changes: true, Brief: isBrief})
		})
		if err != nil {
			return job, fmt.Errorf("lost track of job %s, which may still be running: %w", job.ID, err)
		}
		if !isBrief {
			next = job.Updated(next)
		}
		job = next
	}
	return job, nil
}

// Cancel cancels a job, as soon as the server can be reached.
func (f *Follower) Cancel(ctx context.Context, id schema.JobID) error {
	_, err := f.persist(ctx, func(bool) (api.Job, error) { return f.client.Cancel(ctx, id) })
	return err
}

// persist repeats a call until the server is back, and tells the user of the outage.
func (f *Follower) persist(ctx context.Context, call func(afterFailure bool) (api.Job, error)) (api.Job, error) {
	job, err := call(false)
	if !client.IsTemporary(err) {
		return job, err
	}
	f.streams.Warnf("%v. Trying again for up to %s.", err, schema.Duration(maxOutage))
	for deadline := time.Now().Add(maxOutage); client.IsTemporary(err) && time.Now().Before(deadline); {
		if err = pause(ctx, retryPause); err == nil {
			job, err = call(true)
		}
	}
	if err == nil {
		f.streams.Notef("The server is back.")
	}
	return job, err
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
