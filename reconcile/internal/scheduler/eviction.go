package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// eviction is the terms on which one job may evict others.
type eviction struct {
	*Scheduler
	claimant *job
	now      time.Time
	// reach is the depth of the highest common ancestor that a victim's queue may have with the claimant's.
	reach int
	// pushesBelow allows a victim whose going leaves its queue below its guarantee.
	pushesBelow bool
	ripening    time.Time
}

func (e *eviction) key() termsKey {
	key := termsKey{queue: e.claimant.queue, reach: e.reach, pushesBelow: e.pushesBelow}
	if key.queue.PreemptByPriority {
		key.priority = e.claimant.Spec.Priority
	}
	return key
}

func (e *eviction) ripensAt() time.Time { return e.ripening }

// mayClaim reports whether the job's next placement has a right to anyone's room.
func (s *Scheduler) mayClaim(j *job) bool {
	account := j.branch.account
	return s.spec.Cluster.Preemption.Enabled &&
		(j.queue.PreemptByPriority || account.EntitledDepth(j.shape.total) < account.Depth) && j.mayEvict()
}

// mayEvict is the part of mayClaim that differs between the jobs of one shape and queue.
func (j *job) mayEvict() bool {
	return (j.Spec.MaxWait == nil || *j.Spec.MaxWait > 0) && j.Evictions < j.Spec.Replicas/j.shape.tasks
}

// claim makes room for a job's next placement, by evicting others or by waiting for tasks that
// are stopping anyway. It reports whether it did.
func (s *Scheduler) claim(now time.Time, j *job) bool {
	if !s.mayClaim(j) || j.fullQueue() != nil || s.misfit(j.partition, j.shape) != "" {
		return false
	}
	found := s.planEviction(now, j)
	if found == nil || !j.partition.mayEvict(found.cleared, s.spec.Cluster.Preemption.MaxInGrace) {
		return false
	}
	if leaf := j.branch.account; len(found.cleared) == 0 && leaf.EntitledDepth(j.shape.total) == leaf.Depth {
		return false // Priority alone gives no right to room that is coming free. Its turn decides.
	}
	if j.Reservation == schema.Hold {
		s.releaseAll(j)
	}
	for _, victim := range found.cleared {
		stop := schema.Stop{Cause: schema.StopEvicted, Message: EvictedPrefix + evictionCause(j, victim.key.job), For: j.ID}
		for _, a := range victim.attempts {
			s.stop(now, a, stop)
		}
		if loser := victim.key.job; loser.partition == j.partition && loser.branch != nil {
			loser.reorderUser()
		}
	}
	if len(found.cleared) > 0 {
		j.Evictions++
		s.evictors[j] = struct{}{}
	}
	for _, hold := range holdsOn(found.spots, func(hold *reservation) bool { return j.overrides(hold) || j.outranks(hold) }) {
		hold.overridden = true
	}
	s.reserve(j, schema.Claim, found.spots)
	s.refile(j)
	s.progress.evicted = s.progress.evicted || len(found.cleared) > 0
	return true
}

func evictionCause(claimant, victim *job) string {
	if claimant.queue == victim.queue {
		return fmt.Sprintf("job %s has a higher priority", claimant.Label())
	}
	return fmt.Sprintf("%s takes back its guarantee for job %s", claimant.Spec.Queue, claimant.Label())
}

// planEviction takes the mildest terms that work. It first reaches only as far as the queues
// above the claimant are within their guarantees, and then as far as evictions inside them
// could make them so.
func (s *Scheduler) planEviction(now time.Time, j *job) *plan {
	leaf, need := j.branch.account, j.shape.total
	near := leaf.EntitledDepth(need)
	far := near
	if near < leaf.Depth {
		for account := leaf; account.Parent != nil && account.Covers(need); account = account.Parent {
			far = account.Depth - 1
		}
	}
	planOn := func(reach int, pushesBelow bool) *plan {
		terms := &eviction{Scheduler: s, claimant: j, now: now, reach: reach, pushesBelow: pushesBelow}
		return s.newClearing(now, j, terms, func(hold *reservation) bool {
			return hold.job != j && !hold.leavesTimeFor(j, now) && !j.overrides(hold) && !j.outranks(hold)
		}).best()
	}
	for _, pushesBelow := range []bool{false, true} {
		for _, reach := range slices.Compact([]int{near, far}) {
			if found := planOn(reach, pushesBelow); found != nil {
				return found
			}
		}
	}
	return nil
}

// common returns the account in which a victim's queue meets the claimant's, and the victim's own.
func (e *eviction) common(j *job) (common, victim *shares.Account) {
	p := e.claimant.partition
	if victim = p.tree.Root; j.branchIn(p) != nil {
		victim = j.branchIn(p).account
	}
	return victim.Common(e.claimant.branch.account), victim
}

// rank puts the most distant branch first, then low priority, then young tasks.
func (e *eviction) rank(a *attempt) (rank, bool) {
	claimant, victim, placedAt := e.claimant, a.job, a.task().Attempt.PlacedAt
	common, _ := e.common(victim)
	if victim.queue == claimant.queue {
		if !claimant.queue.PreemptByPriority || victim.Spec.Priority >= claimant.Spec.Priority {
			return rank{}, false
		}
	} else if common.Depth < e.reach || victim.queue.nearest(func(q *queue) bool { return !q.Preemptible && !q.holds(claimant.queue) }) != nil {
		return rank{}, false
	}
	if ripe := e.spec.Cluster.Preemption.MinRuntime.After(placedAt); ripe.After(e.now) {
		e.wakeAt(ripe)
		e.ripening = sooner(e.ripening, ripe)
		return rank{}, false
	}
	return rank{int64(common.Depth), int64(victim.Spec.Priority), -placedAt.UnixNano()}, true
}

// allows demands that every queue on the victim's side is above its guarantee.
func (e *eviction) allows(j *job, need vector.Vector) bool {
	common, account := e.common(j)
	for ; account != common; account = account.Parent {
		if !account.Above(need) || !e.pushesBelow && account.FallsBelow(need) {
			return false
		}
	}
	return true
}

// objection demands that the claimant ends within its limits, and within the guarantee of
// every queue below the highest ancestor that it has in common with a victim.
func (e *eviction) objection(cleared []*obstacle) func(*obstacle) bool {
	j := e.claimant
	within := func(account *shares.Account, axis vector.Axis) func(*obstacle) bool {
		return func(o *obstacle) bool {
			common, _ := e.common(o.key.job)
			return o.need[axis] > 0 && common.Depth >= account.Depth
		}
	}
	if over, overflows := j.overLimitLater(); overflows && over.account != nil {
		return within(over.account, over.axis)
	} else if overflows {
		return func(o *obstacle) bool {
			return o.need[over.axis] > 0 && o.key.job.Spec.User == j.Spec.User && over.queue.holds(o.key.job.queue)
		}
	}
	reached := int64(j.branch.account.Depth)
	for _, o := range cleared {
		if o.gone {
			reached = min(reached, o.rank[0])
		}
		if reached <= int64(e.reach) {
			break
		}
	}
	for account := j.branch.account; int64(account.Depth) > reached; account = account.Parent {
		if axis, exceeds := account.Excess(e.axes.Zero()); exceeds {
			return within(account, axis)
		}
	}
	return nil
}

func (e *eviction) clearsNeighbours() bool { return true }

// overLimitLater returns a limit that the job is past, with its next placement already counted.
func (j *job) overLimitLater() (overflow, bool) {
	undo := func(times vector.Times) {
		j.branch.account.Charge(j.shape.total, times)
		j.queue.chargeUser(j.Spec.User, j.shape.total, times)
	}
	undo(vector.OnlyLater.Undone())
	defer undo(vector.OnlyLater)
	return j.overflow(j.shape.total, vector.Later)
}

// mayEvict reports whether max_in_grace leaves room for these victims. One claim always may.
func (p *partition) mayEvict(victims []*obstacle, most schema.Percent) bool {
	if slices.Max(p.inGrace) == 0 {
		return true
	}
	need, limit := make(vector.Vector, len(p.inGrace)), make(vector.Vector, len(p.inGrace))
	for _, victim := range victims {
		need.Add(victim.need, 1)
	}
	for axis, capacity := range p.capacity {
		limit[axis] = most.Of(capacity)
	}
	_, overflows := vector.Overflow(p.inGrace, need, limit)
	return !overflows
}

// reviewClaims starts each claimant that has room, in its claim or elsewhere, and gives up the
// claims that can no longer be met.
func (s *Scheduler) reviewClaims(now time.Time, p *partition) {
	for _, claim := range s.reservations(p, schema.Claim) {
		j := claim.job
		s.book(claim, false)
		stands := s.mayStart(j) && j.claimedTasks() <= j.placeableTasks() && j.withinLimits(vector.Later) &&
			claim.suits() && s.fitsLater(j, claim.spots())
		var spots []spot
		if stands && j.withinLimits(vector.Now) {
			search := search{Scheduler: s, job: j, now: now}
			if spots = search.exactly(claim); spots == nil {
				spots = search.find()
			}
		}
		s.book(claim, true)
		if spots != nil {
			s.release(claim)
			s.start(now, j, spots)
		} else if !stands {
			s.release(claim)
			s.refile(j)
		}
	}
}

// noteInput lets every job cause evictions again.
func (s *Scheduler) noteInput() {
	for j := range s.evictors {
		s.unfile(j)
		j.Evictions = 0
		s.journal.jobChanged(j.Job)
		s.refile(j)
	}
	clear(s.evictors)
}
