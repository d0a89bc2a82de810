package reconcile

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// guardedTime is how far ahead a window's evictions need approval. Most jobs that run now will have
// ended before a later one, and their users can be told in time.
const guardedTime = 24 * time.Hour

// addDueEvictions ends a projection that has not followed every timer. It takes each task that still runs to last until a window evicts it.
func (p *projection) addDueEvictions() {
	for _, due := range p.DueEvictions() {
		p.jobs[due.Attempt.Job] = p.Job(due.Attempt.Job)
		attempt := p.attempt(due.Attempt)
		attempt.Stop = &due.Stop
		p.stopped = append(p.stopped, projected{id: due.Attempt, Attempt: attempt})
	}
}

// windowsAtStake reports whether windows will evict other tasks with the change than without.
// It also returns the jobs that they evict with it, each of which will then wait for room.
func (c comparison) windowsAtStake() (differ bool, evicted map[schema.JobID]bool) {
	isFromLater := func(due scheduler.DueEviction) bool {
		return !c.isFromBefore(&c.after.Job(due.Attempt.Job).Tasks[due.Attempt.Task])
	}
	with, without := c.after.DueEvictions(), setOf(c.before.DueEvictions())
	evicted = map[schema.JobID]bool{}
	for _, due := range with {
		evicted[due.Attempt.Job] = true
		differ = differ || !without[due] && !isFromLater(due)
	}
	return differ, evicted
}

// evictions returns those that the change brings about. The distant ones are a window's more than
// guardedTime ahead, and those for which its victims, or theirs in turn, take back room.
func (c comparison) evictions() (guarded, distant []projected) {
	all := c.withIdleEvictions(c.evictedSooner())
	slices.SortStableFunc(all, func(a, b projected) int { return a.Stop.At.Compare(b.Stop.At) })
	isDisplaced := map[schema.JobID]bool{}
	for _, attempt := range all {
		if stop := attempt.Stop; stop.ByWindow && stop.At.Sub(c.live.Now) > guardedTime || isDisplaced[stop.For] {
			isDisplaced[attempt.id.Job] = true
			distant = append(distant, attempt)
		} else {
			guarded = append(guarded, attempt)
		}
	}
	return guarded, distant
}

// outrunsAllowances reports whether a moment is too far ahead to say which allowances are spent then,
// since that depends on jobs that have yet to end or arrive. A window that is still to evict is worth going on for.
func (c comparison) outrunsAllowances(at time.Time) bool {
	if at.Sub(c.live.Now) <= guardedTime {
		return false
	}
	for _, queue := range c.desired.Queues {
		if queue.Allowance != nil {
			windowsDiffer, _ := c.windowsAtStake()
			return !windowsDiffer
		}
	}
	return false
}
