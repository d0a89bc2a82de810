package reserve

import (
	"iter"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/pending"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Guard gives a hold to a waiting job when another takes what it needs. So a job that nothing passes
// needs no hold. Nor does a job win one while a backlog comes before it, so holds bend no shares.
type Guard struct {
	holds *Holds
	clock *policy.Clock
	// passed has one for each subqueue that may yet get a hold in this pass, in the order of their turns.
	passed []*passedOver
	// waiting lists the first job of every subqueue that the pass has passed over.
	waiting []*cluster.Job
	// placed lists the pass's latest placements.
	placed []placement
}

type placement struct {
	job   *cluster.Job
	spots []cluster.Spot
}

// placementsKept bounds what each job that is passed over is compared with.
const placementsKept = 16

// passedOver is a subqueue that a pass has passed over.
type passedOver struct {
	front iter.Seq[*cluster.Job]
	// candidates are its jobs that may yet get a hold. They are looked for when first needed, which clears front.
	candidates []*cluster.Job
}

// NewGuard returns the guard of a pass.
func (h *Holds) NewGuard(clock *policy.Clock) *Guard { return &Guard{holds: h, clock: clock} }

// PassOver notes a turn of a subqueue that has led to nothing.
// Its job gets a hold at once if a smaller one has just taken what it needs, and has left no backlog.
func (g *Guard) PassOver(subqueue *pending.Subqueue) {
	if subqueue.HasFailed() {
		return
	}
	j := subqueue.Job()
	if g.hasAllotment(j) || policy.OutermostLimit(j) != nil {
		passed := &passedOver{front: subqueue.Front()}
		g.passed = append(g.passed, passed)
		if slices.ContainsFunc(g.placed, func(earlier placement) bool { return policy.IsLarger(j, earlier.job) }) {
			g.reserveFor(passed, g.wasSetBack)
		}
	}
	g.waiting = append(g.waiting, j)
}

// wasSetBack reports whether a smaller job, whose turn came earlier, has taken what a job needs, and
// no job that comes earlier and is no larger still waits for the same.
func (g *Guard) wasSetBack(j *cluster.Job) bool {
	for _, earlier := range g.placed {
		var competes func(other *cluster.Job) bool
		switch {
		case !policy.IsLarger(j, earlier.job):
			continue
		case policy.IsOverLimitOf(g.holds.cluster, j, earlier.job):
			competes = func(other *cluster.Job) bool { return policy.IsOverLimitOf(g.holds.cluster, other, j) }
		case takesRoom(earlier.job, earlier.spots, j):
			competes = func(other *cluster.Job) bool {
				return policy.CouldUse(other.Class, earlier.spots[0].Node) && policy.WithinLimits(other, vector.Later)
			}
		default:
			continue
		}
		if !slices.ContainsFunc(g.waiting, func(other *cluster.Job) bool { return !policy.IsLarger(other, j) && competes(other) }) {
			return true
		}
	}
	return false
}

// isDue reports whether a job has waited for reserve_after, and is not about to expire.
func (g *Guard) isDue(j *cluster.Job) bool {
	now := g.clock.Now
	return !g.holds.cluster.Spec.Cluster.ReserveAfter.After(j.SubmittedAt).After(now) && (j.Deadline == nil || j.Deadline.At.After(now))
}

// Protect is told of the spots that a job is about to take. It moves a hold onto them, or gives one
// to the first job passed over that they would set back. It reports whether it did, and the spots may
// then be held. If not, the job must take them.
func (g *Guard) Protect(j *cluster.Job, spots []cluster.Spot) bool {
	if g.holds.moveOnto(g.clock, j, spots) {
		return true
	}
	if j.Reservation == schema.Hold { // Its turn came when it got the hold.
		return false
	}
	isLimited := policy.OutermostLimit(j) != nil
	wouldSetBack := func(waiting *cluster.Job) bool {
		return waiting != j && (isLimited && takesLimit(g.holds.cluster, j, waiting) || takesRoom(j, spots, waiting))
	}
	for _, passed := range g.passed {
		if g.reserveFor(passed, wouldSetBack) {
			return true
		}
	}
	g.passed = slices.DeleteFunc(g.passed, func(passed *passedOver) bool { return len(passed.candidates) == 0 })
	g.placed = append(g.placed[max(len(g.placed)+1-placementsKept, 0):], placement{j, spots})
	return false
}

// reserveFor gives a hold to the first of a subqueue's candidates that needs one and can have it, and reports
// whether it did. Each has one try in a pass.
func (g *Guard) reserveFor(passed *passedOver, needsHold func(*cluster.Job) bool) bool {
	if passed.front != nil {
		passed.candidates, passed.front = g.candidatesOf(passed.front), nil
	}
	for index := 0; index < len(passed.candidates); {
		j := passed.candidates[index]
		if !needsHold(j) {
			index++
			continue
		}
		if g.mayHold(j) && g.reserve(j) {
			passed.candidates = nil
			return true
		}
		passed.candidates = slices.Delete(passed.candidates, index, index+1)
	}
	return false
}

// maxCandidates bounds the jobs of one subqueue for which a pass may plan a hold.
const maxCandidates = 3

// candidatesOf returns the first job that is due and could ever start, and the first for each other set of conditions.
func (g *Guard) candidatesOf(front iter.Seq[*cluster.Job]) (candidates []*cluster.Job) {
	for j := range front {
		isLike := func(other *cluster.Job) bool { return other.Class.Filter == j.Class.Filter }
		if slices.ContainsFunc(candidates, isLike) || !g.isDue(j) || policy.OutgrowsLimits(j) || g.holds.finder.MisfitOf(j.Class) != place.NoMisfit {
			continue
		}
		candidates = append(candidates, j)
		if len(candidates) == maxCandidates {
			break
		}
	}
	return candidates
}

// rival returns the hold that a job's own would have to replace, or nil.
func (g *Guard) rival(j *cluster.Job) *wait {
	return g.holds.waits.current().byAllotment[allotmentOf(j, policy.WithinLimits(j, vector.Later))]
}

// hasAllotment goes by a hold staying with its job until one of a higher priority needs its allotment.
func (g *Guard) hasAllotment(j *cluster.Job) bool {
	rival := g.rival(j)
	return rival == nil || rival.Job.Spec.Priority < j.Spec.Priority
}

func (g *Guard) mayHold(j *cluster.Job) bool {
	return j.Reservation == "" && policy.GatesOf(g.holds.cluster, j) == 0 && policy.FullQueue(j) == nil && g.hasAllotment(j)
}

// takesLimit reports whether a job would take a part of a limit that a waiting job needs.
func takesLimit(c *cluster.Cluster, j, waiting *cluster.Job) bool {
	return policy.TakesLimit(c, j, waiting) != nil || policy.TakesLastPlace(j, waiting) != nil
}

// takesRoom reports whether a job in some spots would take room from a waiting job that lacks nothing else.
func takesRoom(j *cluster.Job, spots []cluster.Spot, waiting *cluster.Job) bool {
	competes := func(spot cluster.Spot) bool {
		return competeOn(spot.Node, j.Class, waiting.Class) && policy.CouldUse(waiting.Class, spot.Node)
	}
	return slices.ContainsFunc(spots, competes) && policy.WithinLimits(waiting, vector.Later)
}

// competeOn reports whether one class would take something on a node of which another then has too little there.
func competeOn(n *cluster.Node, taking, waiting *cluster.Class) bool {
	if len(taking.Request.Ports) > 0 && len(waiting.Request.Ports) > 0 {
		return true
	}
	tasks := schema.Quantity(n.FreeIdle.Count(waiting.Need(), waiting.Tasks))
	for axis, need := range waiting.Need() {
		needsCertainOnes := axis == vector.GPU && !waiting.Request.IsPlain()
		if taken := taking.Total[axis]; taken > 0 && need > 0 && (needsCertainOnes || n.Free.Free[axis]-taken < tasks*need) {
			return true
		}
	}
	return false
}

// reserve first looks for room that no one holds. With none, the job takes the room of the holds that must give way.
func (g *Guard) reserve(j *cluster.Job) bool {
	h, rival := g.holds, g.rival(j)
	isKept := func(holder *cluster.Job) bool { return rival == nil || holder != rival.Job }
	givesWay := func(w *wait) bool { return len(w.Tasks) > 0 && displaces(j, w.Job) }
	hasReserved := h.reserve(g.clock, j, termsOf(g.clock, j), isKept)
	if !hasReserved && slices.ContainsFunc(h.waits.current().all, givesWay) {
		hasReserved = h.reserve(g.clock, j, termsOf(g.clock, j), func(holder *cluster.Job) bool { return isKept(holder) && !displaces(j, holder) })
	}
	if hasReserved && rival != nil && !rival.IsReleased {
		h.cluster.Release(rival.Reservation)
	}
	return hasReserved
}

// displaces reports whether a job may take another queue's hold. Under a backlog some smaller job
// always has one, so a job that needs most of the cluster would otherwise never get its own.
func displaces(j, holder *cluster.Job) bool {
	if holder.Account == nil || holder.Account == j.Account || holder.Partition != j.Partition {
		return false
	}
	return policy.IsOwedBefore(j, holder) || j.ID < holder.ID && policy.IsLarger(j, holder) && !policy.IsOwedBefore(holder, j)
}
