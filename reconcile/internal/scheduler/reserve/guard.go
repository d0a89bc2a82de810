package reserve

import (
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
	// passed has one for each subqueue that the pass has passed over, in the order of their turns.
	passed []passedOver
	// open lists the positions of those that may yet get a hold.
	open []int
	// placed lists the pass's latest placements, less those that have left a backlog of their own size.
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
	front pending.Front
	// candidates are its jobs that may yet get a hold. They are looked for when first needed.
	candidates []*cluster.Job
	hasLooked  bool
}

// Guard returns the guard of a new pass. That of the last pass is then of no use.
func (h *Holds) Guard(clock *policy.Clock) *Guard {
	clear(h.guard.passed)
	h.guard = Guard{holds: h, clock: clock, passed: h.guard.passed[:0], open: h.guard.open[:0]}
	return &h.guard
}

// PassOver notes a turn of a subqueue that has led to nothing.
// Its job gets a hold at once if a smaller one has just taken what it needs, and has left no backlog.
func (g *Guard) PassOver(subqueue *pending.Subqueue) {
	if subqueue.HasFailed() {
		return
	}
	passed := passedOver{front: subqueue.Front()}
	if len(g.placed) > 0 {
		j := subqueue.Job()
		g.placed = slices.DeleteFunc(g.placed, func(earlier placement) bool {
			return policy.OutermostLimit(earlier.job) == nil && !policy.IsLarger(j, earlier.job) && waitsForRoomOf(j, earlier)
		})
		if slices.ContainsFunc(g.placed, func(earlier placement) bool { return policy.IsLarger(j, earlier.job) }) {
			g.reserveFor(&passed, g.wasSetBack)
		}
	}
	g.open = append(g.open, len(g.passed))
	g.passed = append(g.passed, passed)
}

// waitsForRoomOf reports whether a job could have used the room that an earlier one has taken.
func waitsForRoomOf(j *cluster.Job, earlier placement) bool {
	return policy.CouldUse(j.Class, earlier.spots[0].Node) && policy.WithinLimits(j, vector.Later)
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
			competes = func(other *cluster.Job) bool { return waitsForRoomOf(other, earlier) }
		default:
			continue
		}
		isBacklog := func(other passedOver) bool {
			return !policy.IsLarger(other.front.First(), j) && competes(other.front.First())
		}
		if !slices.ContainsFunc(g.passed, isBacklog) {
			return true
		}
	}
	return false
}

// isDue reports whether a job has waited for reserve_after, and is not about to expire.
func (g *Guard) isDue(j *cluster.Job) bool {
	now := g.clock.Now
	return !g.holds.cluster.Spec.Cluster.ReserveAfter.After(j.WaitingSince()).After(now) && (j.Deadline == nil || j.Deadline.At.After(now))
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
		return !waiting.Is(j) && (isLimited && takesLimit(g.holds.cluster, j, waiting) || takesRoom(j, spots, waiting))
	}
	for _, position := range g.open {
		if g.reserveFor(&g.passed[position], wouldSetBack) {
			return true
		}
	}
	g.open = slices.DeleteFunc(g.open, func(position int) bool { return len(g.passed[position].candidates) == 0 })
	g.placed = append(g.placed[max(len(g.placed)+1-placementsKept, 0):], placement{j, spots})
	return false
}

// reserveFor gives a hold to the first of a subqueue's candidates that needs one and can have it, and reports
// whether it did. Each has one try in a pass.
func (g *Guard) reserveFor(passed *passedOver, needsHold func(*cluster.Job) bool) bool {
	if !passed.hasLooked {
		passed.candidates, passed.hasLooked = g.candidatesOf(passed.front), true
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
func (g *Guard) candidatesOf(front pending.Front) (candidates []*cluster.Job) {
	if first := front.First(); !g.hasAllotment(first) && !policy.LimitsSize(first) {
		return nil
	}
	for j := range front.Jobs(g.isDue) {
		isLike := func(other *cluster.Job) bool { return other.Class.Filter == j.Class.Filter }
		if slices.ContainsFunc(candidates, isLike) || policy.OutgrowsLimits(j) || g.holds.finder.MisfitOf(j.Class) != place.NoMisfit {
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
		for class := range waiting.Class.Parts() {
			if competeOn(spot.Node, j.Role(spot.Role).Class, class) && policy.CouldUse(class, spot.Node) && spot.Node.Bookings.Closing(waiting.Barred()) == nil {
				return true
			}
		}
		return false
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
	isKept := func(holder *cluster.Job) bool { return rival == nil || !holder.Is(rival.Job) }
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
