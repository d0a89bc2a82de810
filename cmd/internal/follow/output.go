package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// ErrIncomplete says that some output could not be read. A warning has said which, and why.
var ErrIncomplete = errors.New("some of the output is missing")

// ErrCannotWrite says that output has nowhere to go, as when a pipe's reader has left.
var ErrCannotWrite = errors.New("cannot write the output")

// reading is one pass over the output of a job's tasks.
type reading struct {
	*Follower
	job        *latest
	id         schema.JobID
	prefixed   bool
	following  bool
	incomplete atomic.Bool
	// awayNodes holds those that are not asked again. It is nil unless several tasks are read one after the other.
	awayNodes map[schema.NodeName]bool
	// mentionedNodes holds, by name, those whose absence a follower has been told of.
	mentionedNodes sync.Map
	// simulatedWarning is given once, however many tasks it is true of.
	simulatedWarning sync.Once
}

func (r *reading) result(err error) error {
	if err == nil && r.incomplete.Load() {
		return ErrIncomplete
	}
	return err
}

// Print copies what the newest attempt of each task has written so far.
func (f *Follower) Print(ctx context.Context, job api.Job) error {
	r := &reading{Follower: f, job: newLatest(job), id: job.ID, prefixed: job.Replicas > 1}
	if len(job.Tasks) > 1 {
		r.awayNodes = map[schema.NodeName]bool{}
	}
	if len(job.Tasks) == 0 {
		f.streams.Notef("Job %s has not started, so it has no output.", job.ID)
	}
	for _, task := range job.Tasks {
		if err := r.copyAttempt(ctx, task, task.Attempt); err != nil {
			return err
		}
	}
	return r.result(nil)
}

// PrintTask copies what one attempt of one task has written so far. Attempt 0 is the newest.
func (f *Follower) PrintTask(ctx context.Context, job api.Job, index, attempt int) error {
	task := taskOf(job, index)
	if attempt > task.Attempt {
		return noSuchAttempt(job.ID, task, attempt)
	}
	if task.Attempt == 0 {
		f.streams.Notef("Task %d of job %s has not started, so it has no output.", index, job.ID)
		return nil
	}
	r := &reading{Follower: f, job: newLatest(job), id: job.ID}
	return r.result(r.copyAttempt(ctx, task, cmp.Or(attempt, task.Attempt)))
}

func noSuchAttempt(id schema.JobID, task api.Task, attempt int) error {
	return fmt.Errorf("task %d of job %s has no attempt %d: it has had %d", task.Index, id, attempt, task.Attempt)
}

// Stream is Wait that also copies the output of every task, from the attempts in job onwards.
func (f *Follower) Stream(ctx context.Context, job api.Job, seen func(api.Job)) (api.Job, error) {
	r := &reading{Follower: f, job: newLatest(job), id: job.ID, prefixed: job.Replicas > 1, following: true}
	group, ctx := errgroup.WithContext(ctx)
	followed := make(map[int]bool)
	last := job
	group.Go(func() (err error) {
		defer console.ExitOnPanic()
		last, err = f.Wait(ctx, job, func(now api.Job) {
			r.job.set(now)
			seen(now)
			for _, task := range now.Tasks {
				if !followed[task.Index] {
					followed[task.Index] = true
					group.Go(func() error {
						defer console.ExitOnPanic()
						return r.copyAttempts(ctx, task.Index, max(1, taskOf(job, task.Index).Attempt), true)
					})
				}
			}
		})
		return err
	})
	err := group.Wait()
	return last, r.result(err)
}

// StreamTask copies one attempt's output to its end. Attempt 0 is the newest and all after it.
func (f *Follower) StreamTask(ctx context.Context, job api.Job, index, attempt int, seen func(api.Job)) error {
	r := &reading{Follower: f, job: newLatest(job), id: job.ID, following: true}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		defer console.ExitOnPanic()
		if _, err := f.Wait(ctx, job, func(now api.Job) { r.job.set(now); seen(now) }); err != nil {
			stop(err)
		}
	}()
	var err error
	if attempt == 0 {
		err = r.copyAttempts(ctx, index, max(1, taskOf(job, index).Attempt), false)
	} else {
		err = r.copyOnly(ctx, index, attempt)
	}
	return r.result(cmp.Or(context.Cause(ctx), err))
}

func (r *reading) copyOnly(ctx context.Context, index, attempt int) error {
	task, err := r.job.awaitAttempt(ctx, index, attempt, false)
	if err != nil {
		return err
	}
	if task.Attempt < attempt {
		return noSuchAttempt(r.id, task, attempt)
	}
	return r.copyAttempt(ctx, task, attempt)
}

func (r *reading) copyAttempts(ctx context.Context, index, first int, untilJobEnds bool) error {
	for attempt := first; ; attempt++ {
		task, err := r.job.awaitAttempt(ctx, index, attempt, untilJobEnds)
		if err != nil || task.Attempt < attempt {
			return err
		}
		if attempt > first {
			r.streams.Notef("Task %d of job %s runs again, as attempt %d.", index, r.id, attempt)
		}
		if err := r.copyAttempt(ctx, task, attempt); err != nil {
			return err
		}
	}
}
