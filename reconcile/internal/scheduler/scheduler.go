package scheduler

import (
	"fmt"
	"math"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/pending"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/preempt"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/reserve"
	"github.com/clusterctl/clusterctl/schema"
)

// Scheduler schedules one cluster. It is not safe for concurrent use.
type Scheduler struct {
	cluster      *cluster.Cluster
	passes       *passes
	explanations *explain.Source
}

// New builds a scheduler from a valid configuration, and the nodes and live jobs under it.
// It changes nothing in the snapshot.
func New(snapshot schema.Snapshot) *Scheduler { return over(cluster.New(snapshot, cluster.FullCaches)) }

// NewUncached is New for a scheduler that keeps no cache. It decides the same, slowly, so it shows
// whether a cache is at fault.
func NewUncached(snapshot schema.Snapshot) *Scheduler {
	return over(cluster.New(snapshot, cluster.NoCaches))
}

// over puts the parts together.
func over(c *cluster.Cluster) *Scheduler {
	jobs, finder, planner := pending.New(c), place.NewFinder(c), makeroom.NewPlanner(c)
	holds := reserve.New(c, finder, planner)
	preemptor := preempt.New(c, finder, planner, holds)
	return &Scheduler{
		cluster:      c,
		passes:       &passes{cluster: c, pending: jobs, holds: holds, preemptor: preemptor},
		explanations: explain.NewSource(c, finder, holds),
	}
}

// Place fires the timers that are due, cancels the jobs whose conditions can no longer be met, and
// places all that can be placed. It lets no job expire.
func (s *Scheduler) Place(now time.Time) { s.place(now, math.MaxInt) }

// place reviews at most so many jobs for their conditions, and returns how many it did.
func (s *Scheduler) place(now time.Time, most int) (reviewed int) {
	c := s.cluster
	c.ReviewFailures(now)
	c.SetTime(now)
	c.NoteCalendarInput()
	for timer := range c.DueTimers(now) {
		switch timer.Kind {
		case cluster.BackoffTimer:
			c.Requeue(timer.Job, timer.Task, time.Time{})
		case cluster.BeginTimer:
			lifecycle.Reconsider(c, now, timer.Job)
		case cluster.WindowTimer:
			lifecycle.MakeWayForWindows(c, now, timer.Job.Attempts[timer.Task])
		default:
			a := timer.Job.Attempts[timer.Task]
			c.Stop(now, a, schema.Stop{Cause: schema.StopTimeLimit, Message: fmt.Sprintf("ran for its time limit of %s", a.Record().TimeLimit)})
		}
	}
	reviewed = lifecycle.Review(c, now, most)
	s.rollAndSettle(now)
	c.WriteMeters()
	return reviewed
}

// Schedule is Place, after which the jobs whose max_wait has ended expire.
func (s *Scheduler) Schedule(now time.Time) { s.ScheduleExpiring(now, math.MaxInt) }

// ScheduleExpiring is Schedule, and lets at most so many jobs expire or be cancelled for their
// conditions. NextTimer then says that the rest are due.
func (s *Scheduler) ScheduleExpiring(now time.Time, most int) {
	for {
		most -= s.place(now, most)
		// An expiry can make other jobs eligible, which must have a pass before they may expire too.
		overdue := s.takeOverdue(now, most)
		if len(overdue) == 0 {
			return
		}
		most -= len(overdue)
		for _, j := range overdue {
			message := fmt.Sprintf("did not start within its max_wait of %s: %s", *j.Spec.MaxWait, s.explanations.WhyExpired(now, j))
			lifecycle.Conclude(s.cluster, now, j, schema.JobExpired, message)
		}
	}
}

// takeOverdue returns at most so many of the jobs whose max_wait has ended.
func (s *Scheduler) takeOverdue(now time.Time, most int) (overdue []*cluster.Job) {
	if most <= 0 {
		return nil
	}
	for deadline := range s.cluster.DueDeadlines(now) {
		overdue = append(overdue, deadline.Job)
		if len(overdue) == most {
			break
		}
	}
	return overdue
}

// NextTimer returns when Schedule is next needed, if nothing else changes.
func (s *Scheduler) NextTimer() (at time.Time, isPending bool) {
	at = cluster.Sooner(s.cluster.NextTimer(), s.passes.clock.Wake)
	return at, !at.IsZero()
}

// HasWork reports whether Schedule would do anything.
func (s *Scheduler) HasWork(now time.Time) bool {
	at, isPending := s.NextTimer()
	return !s.cluster.IsSettled() || isPending && !at.After(now)
}

// TakeChanges returns the jobs that have changed since the last call, by id, and the events in order.
func (s *Scheduler) TakeChanges() ([]Change, []Event) { return s.cluster.TakeChanges() }

// TakeMeters returns the meters that have changed since the last call, by key. One with a zero Since has been dropped.
func (s *Scheduler) TakeMeters() []schema.Meter { return s.cluster.TakeMeters() }

// TakeNodes returns the nodes whose Failures or Booked have changed since the last call, by name.
func (s *Scheduler) TakeNodes() []schema.Node { return s.cluster.TakeNodes() }
