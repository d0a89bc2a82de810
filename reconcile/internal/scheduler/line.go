package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// line is one user's waiting jobs that are alike in all that could keep them waiting, so that a
// pass leaves the whole line alone once its first job cannot start.
type line struct {
	heap.Slot
	bundle *bundle
	user   *waiter
	// jobs are in the order of compareJobs.
	jobs []*job
	// next is the first job that the present pass has not passed over, and head is what a pass
	// needs to know of it to order the lines.
	next int
	head head
	// pass is the last of its queue's in which it was put on the agenda.
	pass int
	// shortest is at most the shortest time limit of its jobs, or 0 if none has had one.
	shortest schema.Duration
}

type head struct {
	priority    int
	id          schema.JobID
	submittedAt time.Time
}

func compareJobs(a, b *job) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.ID, b.ID))
}

// first returns the job whose turn it is.
func (l *line) first() *job { return l.jobs[l.next] }

// pointAt passes over the jobs before next.
func (l *line) pointAt(next int) {
	if l.next = next; next < len(l.jobs) {
		first := l.first()
		l.head = head{first.Spec.Priority, first.ID, first.SubmittedAt}
	}
}

// Before implements heap.Item.
func (l *line) Before(other *line) bool {
	switch {
	case l.head.priority != other.head.priority:
		return l.head.priority > other.head.priority
	case l.user.share != other.user.share:
		return l.user.share < other.user.share
	default:
		return l.head.id < other.head.id
	}
}

func (l *line) mayEndWithin(limit schema.Duration) bool { return 0 < l.shortest && l.shortest <= limit }

// skipToShorter passes on to the next job whose time limit is at most longest, since it may be
// allowed into held room. It reports whether there is one.
func (l *line) skipToShorter(longest schema.Duration) bool {
	if !l.mayEndWithin(longest) {
		return false
	}
	skipped := 1 + slices.IndexFunc(l.jobs[l.next+1:], func(j *job) bool { return 0 < j.timeLimit && j.timeLimit <= longest })
	l.pointAt(l.next + skipped)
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
	l := j.branch.lineFor(j)
	j.branch.isShuffled = true
	j.line, l.jobs = l, insertSorted(l.jobs, j, compareJobs)
	if j.timeLimit > 0 && !l.mayEndWithin(j.timeLimit) {
		l.shortest = j.timeLimit
	}
	l.pointAt(l.next)
}

func (s *Scheduler) unfile(j *job) {
	l := j.line
	if l == nil {
		return
	}
	j.branch.isShuffled = true
	j.line, l.jobs = nil, removeSorted(l.jobs, j, compareJobs)
	if l.pointAt(l.next); len(l.jobs) == 0 {
		j.branch.dropLine(l)
	}
}
