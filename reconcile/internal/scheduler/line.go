package scheduler

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// line is waiting jobs that are alike in all that could keep them waiting, so that a pass
// leaves the whole line alone once its first job cannot start.
type line struct {
	heap.Slot
	key lineKey
	// jobs are in the order of compareJobs.
	jobs []*job
}

type lineKey struct {
	branch *branch
	user   schema.UserName
	shape  *shape
	// array gives an array a line of its own, since its tasks that run set it apart.
	array schema.JobID
}

func compareJobs(a, b *job) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.ID, b.ID))
}

// Before implements heap.Item.
func (l *line) Before(other *line) bool { return compareJobs(l.jobs[0], other.jobs[0]) < 0 }

// refile puts a job in its line if it has something to place, and else takes it out.
func (s *Scheduler) refile(j *job) {
	s.settled = false
	wanted := j.readyTasks() >= j.shape.tasks && j.refusal == "" && !j.atMaxParallel() &&
		s.predecessor(j) == nil && j.queue.nearest((*queue).isPaused) == nil
	switch lines := j.partition.lines; {
	case wanted && j.line == nil:
		key := lineKey{branch: j.branch, user: j.Spec.User, shape: j.shape}
		if j.isArray() {
			key.array = j.ID
		}
		if lines[key] == nil {
			lines[key] = &line{key: key}
		}
		j.line = lines[key]
		index, _ := slices.BinarySearchFunc(j.line.jobs, j, compareJobs)
		j.line.jobs = slices.Insert(j.line.jobs, index, j)
	case !wanted && j.line != nil:
		index, _ := slices.BinarySearchFunc(j.line.jobs, j, compareJobs)
		if j.line.jobs = removeAt(j.line.jobs, index); len(j.line.jobs) == 0 {
			delete(lines, j.line.key)
		}
		j.line = nil
	}
}
