package cluster

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// TimerKind says what falls due.
type TimerKind int

// The kinds of timers.
const (
	TimeLimitTimer TimerKind = iota
	BackoffTimer
	MaxWaitTimer
	BeginTimer
	ReviewTimer
	WindowTimer
)

// Timer is a moment in the life of a job or of one task. It is removed as soon as it no longer applies.
type Timer struct {
	heap.Slot
	At   time.Time
	Kind TimerKind
	Job  *Job
	Task int
}

// Before implements heap.Item.
func (t *Timer) Before(other *Timer) bool {
	return cmp.Or(t.At.Compare(other.At), cmp.Compare(t.Job.ID, other.Job.ID), cmp.Compare(t.Task, other.Task), cmp.Compare(t.Kind, other.Kind)) < 0
}

// NextTimer returns when the first timer of any kind falls due, or the zero time.
func (c *Cluster) NextTimer() (at time.Time) {
	if c.timers.Len() > 0 {
		at = c.timers.Top().At
	}
	if c.deadlines.Len() > 0 {
		at = Sooner(at, c.deadlines.Top().At)
	}
	if c.order.reviews.Len() > 0 {
		at = Sooner(at, c.order.reviews.Top().At)
	}
	if len(c.Jobs) > 0 {
		at = Sooner(at, c.Failures.NextTimer())
		at = Sooner(at, c.rolloutsDue)
		at = Sooner(at, c.meters.due)
		at = Sooner(at, c.Calendar.NextChange())
		_, turn := c.turnsOfCalendar()
		at = Sooner(at, turn)
	}
	return at
}

// Sooner takes the zero time for never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// DueTimers takes and yields, in order, the time limits and back-offs that have ended, and the begins and windows that have come.
func (c *Cluster) DueTimers(now time.Time) iter.Seq[*Timer] { return due(now, &c.timers) }

// DueDeadlines does the same for max_wait.
func (c *Cluster) DueDeadlines(now time.Time) iter.Seq[*Timer] { return due(now, &c.deadlines) }

func due(now time.Time, timers *heap.Heap[*Timer]) iter.Seq[*Timer] {
	return func(yield func(*Timer) bool) {
		for timers.Len() > 0 && !timers.Top().At.After(now) {
			first := timers.Top()
			timers.Remove(first)
			if !yield(first) {
				return
			}
		}
	}
}

func (c *Cluster) clearDeadline(j *Job) {
	if j.Deadline != nil {
		c.deadlines.Remove(j.Deadline)
		j.Deadline = nil
	}
}

// RenewTimeLimit gives a running task the time limit that its job has now.
func (c *Cluster) RenewTimeLimit(a *Attempt) {
	a.Record().TimeLimit = a.Job.TimeLimit
	c.journal.taskChanged(a.Job.Job, a.Index)
	c.resetTimeLimit(a)
}

// resetTimeLimit follows a change in when an attempt will end, which holds on its node count on.
func (c *Cluster) resetTimeLimit(a *Attempt) {
	c.clearTimeLimit(a)
	c.armTimeLimit(a)
	c.ArmWindow(a, time.Time{})
	c.changes.add(a.Node)
	a.Job.Queue.chargeUser(a.Job.Spec.User, a.Need, vector.Times{}) // That moves the queues' versions.
	c.isSettled = false
}

func (c *Cluster) armTimeLimit(a *Attempt) {
	a.EndRank, a.Allowed = math.MaxInt64, a.Record().TimeLimit
	if record := a.Record(); record.TimeLimit > 0 && record.Stop == nil {
		a.TimeLimit = &Timer{At: record.EndOf(record.TimeLimit), Kind: TimeLimitTimer, Job: a.Job, Task: a.Index}
		a.EndRank = a.TimeLimit.At.UnixNano()
		c.queueTimeLimit(a)
	}
}

// queueTimeLimit lets an attempt's timer fire only while it is known how long the attempt has been
// frozen, or has pulled. Holds go on counting on the timer's time, which is the earliest at which it can end.
func (c *Cluster) queueTimeLimit(a *Attempt) {
	switch {
	case a.TimeLimit == nil:
	case a.Node.Node.Silent && a.Job.Spec.HasLease(), a.Record().Pull != nil:
		c.timers.Remove(a.TimeLimit)
	default:
		c.timers.Put(a.TimeLimit)
	}
}

func (c *Cluster) clearTimeLimit(a *Attempt) {
	if a.TimeLimit != nil {
		c.timers.Remove(a.TimeLimit)
		a.TimeLimit = nil
		a.EndRank = math.MaxInt64
	}
}

// isLonger compares two time limits, of which 0 is none.
func isLonger(limit, other schema.Duration) bool { return other != 0 && (limit == 0 || limit > other) }
