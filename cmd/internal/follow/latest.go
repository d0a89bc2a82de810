package follow

import (
	"context"
	"slices"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// latest is the newest known state of a job, shared by the goroutines that copy its output.
type latest struct {
	// first is the state at the start, and never changes.
	first api.Job
	mutex sync.Mutex
	job   api.Job
	// changed is closed when job is replaced.
	changed chan struct{}
}

func newLatest(job api.Job) *latest {
	return &latest{first: job, job: job, changed: make(chan struct{})}
}

func (l *latest) set(job api.Job) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	close(l.changed)
	l.job, l.changed = job, make(chan struct{})
}

func (l *latest) get() (api.Job, <-chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.job, l.changed
}

// awaitAttempt returns a task once it has had the given attempt. If it never will, the
// task's newest attempt is an earlier one.
func (l *latest) awaitAttempt(ctx context.Context, index, attempt int, untilJobEnds bool) (api.Task, error) {
	for {
		job, changed := l.get()
		task := taskOf(job, index)
		hasEnded := task.State != schema.TaskPending && !task.State.HoldsRoom()
		if task.Attempt >= attempt || job.State.Finished() || hasEnded && !untilJobEnds {
			return task, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return task, ctx.Err()
		}
	}
}

// isLive reports whether an attempt may still have a process.
func (l *latest) isLive(id schema.AttemptID) bool {
	job, _ := l.get()
	task := taskOf(job, id.Task)
	return task.Attempt == id.Number && task.State.HoldsRoom()
}

// taskOf gives a task that was never placed as a pending one with no attempt.
func taskOf(job api.Job, index int) api.Task {
	position, found := slices.BinarySearchFunc(job.Tasks, index, func(task api.Task, index int) int { return task.Index - index })
	if !found {
		return api.Task{Index: index, State: schema.TaskPending}
	}
	return job.Tasks[position]
}
