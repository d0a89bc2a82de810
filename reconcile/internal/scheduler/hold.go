package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// waiting is the terms of a hold: any task but a service's will end, the sooner the better.
type waiting struct{}

func (waiting) rank(a *attempt) (rank, bool) {
	return rank{a.endRank}, !a.settings.isService
}

func (waiting) allows(*job, vector.Vector) bool            { return true }
func (waiting) objection([]*obstacle) func(*obstacle) bool { return nil }
func (waiting) clearsNeighbours() bool                     { return false }
func (waiting) key() termsKey                              { return termsKey{} }
func (waiting) ripensAt() time.Time                        { return time.Time{} }

// mayTakeHold goes by a queue having one hold, which stays with its job until one that has a
// higher priority, or displaces it, is due.
func (j *job) mayTakeHold() bool {
	hold := j.branch.hold
	return len(j.reservations) == 0 && (hold == nil || hold.job.Spec.Priority < j.Spec.Priority || j.displaces(hold))
}

func (s *Scheduler) isDueForHold(now time.Time, j *job) bool {
	return s.hasWaited(now, j.SubmittedAt) && (j.deadline == nil || j.deadline.at.After(now))
}

// hasWaited reports whether reserve_after has passed, and else asks for a pass when it has.
func (s *Scheduler) hasWaited(now, submittedAt time.Time) bool {
	due := s.spec.Cluster.ReserveAfter.After(submittedAt)
	if due.After(now) {
		s.wakeAt(due)
	}
	return !due.After(now)
}

// hold keeps room for a job that lacks nothing else, where it will be free soonest.
func (s *Scheduler) hold(now time.Time, j *job) {
	if !j.mayTakeHold() || !s.isDueForHold(now, j) || s.misfit(j.partition, j.shape) != "" || s.awaitsTurn(j) {
		return
	}
	replaced := j.branch.hold
	spots := s.planHold(now, j, func(hold *reservation) bool { return hold != replaced })
	if spots == nil {
		spots = s.takeOverHolds(now, j)
	}
	if spots == nil {
		return
	}
	if j.branch.hold != nil {
		s.release(j.branch.hold)
	}
	j.branch.hold = s.reserve(j, schema.Hold, spots)
	j.branch.hold.overtakers = j.overtakers()
	j.branch.hold.findTasksInTheWay()
}

// takeOverHolds plans a hold in the room of other queues' holds that must give way, and gives those up.
func (s *Scheduler) takeOverHolds(now time.Time, j *job) []spot {
	// A superior with a lesser right would take the hold and lose it again, in a circle.
	replaced, superiors := j.branch.hold, s.superiors(j)
	yields := func(hold *reservation) bool {
		return hold != replaced &&
			(j.overrides(hold) && !slices.ContainsFunc(superiors, func(other *job) bool { return !other.overrides(hold) }) ||
				j.displaces(hold) && !slices.ContainsFunc(superiors, func(other *job) bool { return !other.isLargerThan(j) }))
	}
	if !slices.ContainsFunc(s.reservations(j.partition, schema.Hold), yields) {
		return nil
	}
	spots := s.planHold(now, j, func(hold *reservation) bool { return hold != replaced && !yields(hold) })
	for _, hold := range holdsOn(spots, yields) {
		s.release(hold)
	}
	return spots
}

// planHold returns only spots that reviewHolds would let stand.
func (s *Scheduler) planHold(now time.Time, j *job, binds func(*reservation) bool) []spot {
	found := s.newClearing(now, j, waiting{}, binds).best()
	if found == nil {
		return nil
	}
	draft := &reservation{job: j}
	for _, where := range found.spots {
		draft.places = append(draft.places, j.at(where))
	}
	if !s.leadsToStart(draft) {
		return nil
	}
	return found.spots
}

// leadsToStart reports whether a hold's room will be free, or is free and of use.
func (s *Scheduler) leadsToStart(hold *reservation) bool {
	return hold.findTasksInTheWay() && (len(hold.inTheWay) > 0 || s.fitsLater(hold.job, hold.spots()))
}

// reviewHolds works out what is in the way of each hold. One that no longer leads to a start
// moves before any job has its turn, or is given up.
func (s *Scheduler) reviewHolds(now time.Time, p *partition) {
	holds := s.reservations(p, schema.Hold)
	for _, hold := range holds {
		if b := hold.job.branch; b != nil {
			b.hold = nil
		}
		hold.firm, hold.backlogged = false, false
	}
	var moving []*job
	for _, hold := range holds {
		j := hold.job
		lacksOnlyRoom := j.line != nil && j.branch.hold == nil && j.withinLimits(vector.Later)
		if lacksOnlyRoom && !hold.overridden && hold.suits() && s.leadsToStart(hold) {
			j.branch.hold, hold.overtakers = hold, j.overtakers()
			continue
		}
		if s.release(hold); lacksOnlyRoom {
			moving = append(moving, j)
		}
	}
	for _, j := range moving {
		s.hold(now, j)
	}
}

// findTasksInTheWay reports false if the hold's room would not be free even when all have
// ended that will.
func (r *reservation) findTasksInTheWay() bool {
	r.inTheWay, r.neededAt = nil, time.Time{}
	grants := make(map[*node][]*machine.Grant)
	for _, place := range r.places {
		grants[place.node] = append(grants[place.node], place.grant)
	}
	for n, wanted := range grants {
		inTheWay, found := n.tasksInTheWay(r.job, wanted)
		if !found {
			r.inTheWay = nil
			return false
		}
		r.inTheWay = append(r.inTheWay, inTheWay...)
	}
	if len(r.inTheWay) > 0 {
		if last := slices.MaxFunc(r.inTheWay, compareEnds); last.timeLimit != nil {
			r.neededAt = last.timeLimit.at
		}
	}
	return true
}

func compareEnds(a, b *attempt) int {
	return cmp.Or(cmp.Compare(a.endRank, b.endRank), compareAttempts(a, b))
}

// tasksInTheWay returns tasks that end as soon as possible, and none of which can stay.
func (n *node) tasksInTheWay(holder *job, wanted []*machine.Grant) (inTheWay []*attempt, found bool) {
	load, busy := n.loads[vector.Later].Clone(), n.strangers()
	fits := func() bool {
		for _, grant := range wanted {
			if !n.Fits(grant, load, busy) {
				return false
			}
			load.Add(grant)
			defer load.Remove(grant)
		}
		return true
	}
	var ending []*attempt
	for _, a := range n.attempts {
		if a.job != holder && !a.isStopping() && !a.settings.isService {
			ending = append(ending, a)
		}
	}
	slices.SortFunc(ending, compareEnds)
	gone := 0
	for ; !fits(); gone++ {
		if gone == len(ending) {
			return nil, false
		}
		load.Remove(ending[gone].grant)
	}
	for _, a := range slices.Backward(ending[:gone]) {
		if load.Add(a.grant); !fits() {
			load.Remove(a.grant)
			inTheWay = append(inTheWay, a)
		}
	}
	return inTheWay, true
}

func (r *reservation) addTo(load *machine.Load, n *node) {
	for _, place := range r.places {
		if place.node == n {
			load.Add(place.grant)
		}
	}
}

// heldLoad returns what a node will carry once the holds that bind a job are met, or nil if none does.
func (n *node) heldLoad(binds func(*reservation) bool) *machine.Load {
	var load *machine.Load
	var gone []*attempt
	for _, hold := range n.holds {
		if !binds(hold) {
			continue
		}
		if load == nil {
			load = n.loads[vector.Later].Clone()
		}
		hold.addTo(load, n)
		for _, a := range hold.inTheWay {
			if a.node == n && !a.isStopping() && !slices.Contains(gone, a) {
				load.Remove(a.grant)
				gone = append(gone, a)
			}
		}
	}
	return load
}

// leavesTimeFor reports whether a task of the job that starts now ends before the room is needed.
func (r *reservation) leavesTimeFor(j *job, now time.Time) bool {
	return j.timeLimit > 0 && !j.isService && !j.timeLimit.After(now).After(r.neededAt)
}

// holdsOn returns the holds on some spots' nodes that meet a test.
func holdsOn(spots []spot, test func(*reservation) bool) (holds []*reservation) {
	for _, where := range spots {
		for _, hold := range where.node.holds {
			if !slices.Contains(holds, hold) && test(hold) {
				holds = append(holds, hold)
			}
		}
	}
	return holds
}
