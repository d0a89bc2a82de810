package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxNodeOutage is how long the output of an ended attempt is asked of a node that is away.
	maxNodeOutage = 10 * time.Second
	// pollPause is the time between questions, where tasks are too many to hold one open for each.
	pollPause = time.Second
)

// copyAttempt goes on after a warning if the output cannot be read, unless the token is why.
func (r *reading) copyAttempt(ctx context.Context, task api.Task, attempt int) error {
	if task.Simulated && attempt == task.Attempt {
		r.simulatedWarning.Do(func() {
			r.streams.Warnf("task %d of job %s is on the simulated node %s, and such nodes run nothing. --require 'node.simulated != true' keeps a job on real nodes",
				task.Index, r.id, task.Node)
		})
		return nil
	}
	if r.awayNodes[task.Node] {
		return nil // One warning has said it.
	}
	sink := r.newSink(task.Index)
	err := r.copyPages(ctx, schema.AttemptID{Job: r.id, Task: task.Index, Number: attempt}, sink)
	if err = cmp.Or(sink.flush(), err); err == nil || ctx.Err() != nil || errors.Is(err, ErrCannotWrite) {
		return err
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok && (refusal.Code == api.Forbidden || refusal.Code == api.Unauthorized) {
		return err // It holds for every task.
	}
	r.incomplete.Store(true)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.AwayNode != "" && r.awayNodes != nil {
		r.awayNodes[refusal.AwayNode] = true
		r.streams.Warnf("cannot read the output of job %s, task %d, nor of its later tasks on that node: %v", r.id, task.Index, err)
		return nil
	}
	r.streams.Warnf("cannot read the output of job %s, task %d, attempt %d: %v", r.id, task.Index, attempt, err)
	return nil
}

func (r *reading) copyPages(ctx context.Context, id schema.AttemptID, sink *sink) error {
	job, _ := r.job.get()
	query := api.LogQuery{Task: id.Task, Attempt: id.Number, Wait: r.following && (!r.prefixed || job.Replicas <= maxRequests)}
	query.Timestamps = r.Timestamps
	if id.Number <= taskOf(r.job.first, id.Task).Attempt {
		query.Tail = r.Tail
	}
	for {
		page, err := r.patientPage(ctx, id, query)
		if err != nil {
			return err
		}
		for _, chunk := range page.Chunks {
			if chunk.IsGap && r.NeedsAll {
				r.incomplete.Store(true)
			}
			if err := sink.write(chunk); err != nil {
				return fmt.Errorf("%w: %w", ErrCannotWrite, err)
			}
		}
		caughtUp := page.NextOffset == query.Offset
		if page.Done || caughtUp && !r.following {
			return nil
		}
		if caughtUp && !query.Wait {
			if err := pause(ctx, pollPause); err != nil {
				return err
			}
		}
		query.Offset, query.Tail = page.NextOffset, nil
	}
}

// patientPage, when following, waits for a server or a node that is away. While the attempt
// is live, the bound is that of the job's watch. On a lost node, it is the task's next attempt or end.
func (r *reading) patientPage(ctx context.Context, id schema.AttemptID, query api.LogQuery) (api.LogPage, error) {
	lastAnswer, lastHope := time.Now(), time.Now()
	for {
		job, changed := r.job.get()
		r.requests <- struct{}{}
		page, err := r.client.Logs(ctx, r.id, query)
		<-r.requests
		if r.following && isNodeGone(err) && mayRunOn(job, id) {
			r.mentionAbsence(taskOf(job, id.Task).Node)
			select {
			case <-changed:
				lastAnswer, lastHope = time.Now(), time.Now()
				continue
			case <-ctx.Done():
				return page, ctx.Err()
			}
		}
		if !r.following || !client.IsTemporary(err) {
			return page, err
		}
		refusal, serverAnswered := errors.AsType[*api.Error](err)
		if serverAnswered {
			lastAnswer = time.Now()
			r.mentionAbsence(refusal.AwayNode)
		}
		if !serverAnswered || r.job.isLive(id) {
			lastHope = time.Now()
		}
		if time.Since(lastAnswer) > maxOutage || time.Since(lastHope) > maxNodeOutage {
			return page, err
		}
		if err := pause(ctx, retryPause); err != nil {
			return page, err
		}
	}
}

// mentionAbsence says once for each node why its output has stopped. An empty name is no node.
func (r *reading) mentionAbsence(node schema.NodeName) {
	if _, wasSaid := r.mentionedNodes.LoadOrStore(node, true); !wasSaid && node != "" {
		r.streams.Notef("Node %s is away. Its output goes on when it is back.", node)
	}
}

// isNodeGone reports whether a page was refused because its node is lost or removed.
func isNodeGone(err error) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == api.Conflict
}

// mayRunOn reports whether an attempt is live, or would be again if its lost node returned.
func mayRunOn(job api.Job, id schema.AttemptID) bool {
	task := taskOf(job, id.Task)
	return !job.State.Finished() && task.Attempt == id.Number && (task.State == schema.TaskPending || task.State.HoldsRoom())
}
