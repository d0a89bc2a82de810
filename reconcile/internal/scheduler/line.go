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
	// next is the first job that the present pass has not passed over.
	next int
}

type lineKey struct {
	branch              *branch
	user                schema.UserName
	shape               *shape
	mayEvict, isService bool
	// array gives an array a line of its own, since its tasks that run set it apart.
	array schema.JobID
}

func compareJobs(a, b *job) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.ID, b.ID))
}

// first returns the job whose turn it is.
func (l *line) first() *job { return l.jobs[l.next] }

// Before implements heap.Item.
func (l *line) Before(other *line) bool { return compareJobs(l.first(), other.first()) < 0 }

// skipToShorter passes on to the next job whose time limit is shorter than the first's and
// at most longest, since it may be allowed into held room. It reports whether there is one.
func (l *line) skipToShorter(longest schema.Duration) bool {
	if limit := l.first().timeLimit; limit > 0 {
		longest = min(longest, limit-1)
	}
	if longest <= 0 {
		return false
	}
	skipped := slices.IndexFunc(l.jobs[l.next:], func(j *job) bool { return 0 < j.timeLimit && j.timeLimit <= longest })
	l.next += max(skipped, 0)
	return skipped > 0
}

// refile puts a job in its line if it has something to place, and else takes it out.
func (s *Scheduler) refile(j *job) {
	s.settled = false
	if j.placeableTasks()-j.claimedTasks() < j.shape.tasks || !s.mayStart(j) {
		s.unfile(j)
		return
	}
	if j.line != nil {
		return
	}
	key := lineKey{branch: j.branch, user: j.Spec.User, shape: j.shape, mayEvict: j.mayEvict(), isService: j.Spec.Restart == schema.RestartAlways}
	if j.isArray() {
		key.array = j.ID
	}
	if j.partition.lines[key] == nil {
		j.partition.lines[key] = &line{key: key}
	}
	j.line = j.partition.lines[key]
	j.line.jobs = insertSorted(j.line.jobs, j, compareJobs)
}

func (s *Scheduler) unfile(j *job) {
	if j.line == nil {
		return
	}
	if j.line.jobs = removeSorted(j.line.jobs, j, compareJobs); len(j.line.jobs) == 0 {
		delete(j.partition.lines, j.line.key)
	}
	j.line = nil
}
