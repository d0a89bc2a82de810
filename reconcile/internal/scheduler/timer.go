package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

type timerKind int

const (
	timeLimitTimer timerKind = iota
	backoffTimer
	maxWaitTimer
)

// timer is removed as soon as it no longer applies.
type timer struct {
	heap.Slot
	at   time.Time
	kind timerKind
	job  *job
	task int
}

// Before implements heap.Item.
func (t *timer) Before(other *timer) bool {
	return cmp.Or(t.at.Compare(other.at), cmp.Compare(t.job.ID, other.job.ID), cmp.Compare(t.task, other.task), cmp.Compare(t.kind, other.kind)) < 0
}

// NextTimer returns when Schedule is next needed, if nothing else changes.
func (s *Scheduler) NextTimer() (at time.Time, pending bool) {
	at, pending = s.wake, !s.wake.IsZero()
	for _, timers := range []*heap.Heap[*timer]{&s.timers, &s.deadlines} {
		if timers.Len() > 0 && (!pending || timers.Top().at.Before(at)) {
			at, pending = timers.Top().at, true
		}
	}
	return at, pending
}

func (s *Scheduler) fire(now time.Time, timers *heap.Heap[*timer]) {
	for timers.Len() > 0 && !timers.Top().at.After(now) {
		t := timers.Top()
		timers.Remove(t)
		switch j := t.job; t.kind {
		case timeLimitTimer:
			a := j.attempts[t.task]
			s.stop(now, a, schema.Stop{Cause: schema.StopTimeLimit, Message: fmt.Sprintf("ran for its time limit of %s", a.task().Attempt.TimeLimit)})
		case backoffTimer:
			s.setPending(j, t.task, time.Time{})
			s.refile(j)
		case maxWaitTimer:
			s.conclude(now, j, schema.JobExpired, fmt.Sprintf("did not start within its max_wait of %s: %s", *j.Spec.MaxWait, s.whyExpired(now, j)))
		}
	}
}
