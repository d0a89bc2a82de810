package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// progress is what a round of passes has done.
type progress struct{ placed, evicted, reserved bool }

// maxIdleRounds bounds the rounds in a row that only move reservations about.
const maxIdleRounds = 8

// settle repeats its passes for as long as one could have opened a way for a job that it had
// passed over.
func (s *Scheduler) settle(now time.Time) {
	if s.settled && (s.wake.IsZero() || s.wake.After(now)) {
		return
	}
	for idle := 0; idle < maxIdleRounds; idle++ {
		s.resolveShares()
		s.progress, s.wake = progress{}, time.Time{}
		for _, partition := range s.partitions {
			s.pass(now, partition)
		}
		if s.progress.placed || s.progress.evicted {
			idle = 0
		} else if !s.progress.reserved {
			break
		}
	}
	s.settled = true
}

// wakeAt asks for a pass at a time when waiting alone will have changed something.
func (s *Scheduler) wakeAt(at time.Time) { s.wake = sooner(s.wake, at) }

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// pass tries a partition's waiting jobs in turn, one placement at a time.
func (s *Scheduler) pass(now time.Time, p *partition) {
	s.reviewHolds(now, p)
	s.reviewClaims(now, p)
	p.unstick()
	p.openAgenda()
	for l := p.takeNext(); l != nil; l = p.takeNext() {
		if b := l.first().branch; s.takeTurn(now, l) && l.next < len(l.jobs) {
			b.putOnAgenda(l)
		}
	}
}

// takeTurn tries a line's first job, and reports whether the line deserves another turn.
func (s *Scheduler) takeTurn(now time.Time, l *line) bool {
	j := l.first()
	search := search{Scheduler: s, job: j, now: now}
	if spots := search.findWithinLimits(); spots != nil {
		if j.Reservation == schema.Hold {
			s.releaseAll(j)
		}
		s.start(now, j, spots)
		j.reorderUser()
		return true
	}
	if s.claim(now, j) {
		// Beside a claim, a task that starts to stop can leave room at once.
		j.partition.unstick()
		j.reorderUser()
		return true
	}
	before, withinLimits := j.branch.hold, j.withinLimits(vector.Later)
	if withinLimits {
		s.hold(now, j)
	}
	if j.branch.hold != before {
		j.branch.rouseAll() // The other lines say whether the new hold has a backlog.
	}
	if s.mayClaim(j) { // A shorter job may also evict in held room.
		search.overrides = true
		search.noteLeeway(s.reservations(j.partition, schema.Hold))
	}
	if hold := j.branch.hold; hold != nil {
		hold.firm = hold.firm || hold.job.line == l
		hasMore := hold.job != j || len(l.jobs) > 1 || j.placeableTasks() > j.shape.tasks
		hold.backlogged = hold.backlogged || withinLimits && hasMore && s.misfit(j.partition, j.shape) == ""
	}
	s.rouseLuckier(&search, l.bundle)
	skipped := l.skipToShorter(search.leeway)
	j.branch.isShuffled = j.branch.isShuffled || skipped
	return skipped
}

// rouseLuckier follows a job's failed turn. Another user's line could fare better if it is under
// another user_limit, ends in time for held room, or has waited long enough for a hold.
func (s *Scheduler) rouseLuckier(failed *search, u *bundle) {
	if len(u.lines) == 1 || failed.job.branch.allRousedIn == failed.job.branch.pass {
		return
	}
	j, now := failed.job, failed.now
	over, overflows := j.overflow(j.shape.total, bothMoments...)
	isUserLimited := overflows && j.queue.nearest(func(q *queue) bool { return q.userLimit != nil }) != nil && (over.queue != nil || j.mayEvict())
	isUntimely := j.withinLimits(vector.Later) && j.mayTakeHold() && !s.isDueForHold(now, j)
	if !isUserLimited && !isUntimely && failed.leeway == 0 {
		return
	}
	for _, l := range u.lines {
		if l.pass != j.branch.pass && (isUserLimited || l.mayEndWithin(failed.leeway) || isUntimely && s.hasWaited(now, l.head.submittedAt)) {
			j.branch.rouse(l)
		}
	}
}

// findWithinLimits keeps clear of every hold if it can, and else takes the room of those that
// the job overrides.
func (f *search) findWithinLimits() []spot {
	j := f.job
	if j.shape.stuck || !j.withinLimits(bothMoments...) {
		return nil
	}
	spots := f.find()
	if spots == nil && j.Reservation == schema.Hold {
		spots = f.exactly(j.reservations[0])
	}
	if spots == nil && f.metHold {
		f.overrides = true
		spots = f.find()
		for _, hold := range holdsOn(spots, func(hold *reservation) bool { return !hold.leavesTimeFor(j, f.now) && !f.binds(hold) }) {
			hold.overridden = true
		}
	}
	if spots == nil && !f.metHold && j.party == nil && j.Reservation != schema.Hold {
		j.shape.stuck, j.partition.stuck = true, append(j.partition.stuck, j.shape)
	}
	return spots
}

// unstick gives another search to each shape for which a changed node has room.
func (p *partition) unstick() {
	p.stuck = slices.DeleteFunc(p.stuck, func(sh *shape) bool {
		sh.stuck = sh.users > 0 && !slices.ContainsFunc(p.changed, func(n *node) bool {
			return n.takesWork() && n.room.Holds(sh.request.Need) && sh.filter.admits(n)
		})
		return !sh.stuck
	})
	for _, n := range p.changed {
		n.changed = n.changed && n.partition != p
	}
	p.changed = p.changed[:0]
}
