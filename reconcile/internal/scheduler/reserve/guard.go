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

// Guard gives holds to the jobs that one pass has passed over, once a later job is about to take what they wait for.
// So a job that nothing overtakes needs no hold, and a hold is only ever won in its job's turn.
type Guard struct {
	holds *Holds
	clock *policy.Clock
	// passed has one for each subqueue that may yet get a hold in this pass, in the order of their turns.
	passed []passedOver
}

type passedOver struct {
	jobs iter.Seq[*cluster.Job]
	// first is the first of the jobs that could ever start. It is nil until that has been looked for.
	first *cluster.Job
}

// NewGuard returns the guard of a pass.
func (h *Holds) NewGuard(clock *policy.Clock) *Guard { return &Guard{holds: h, clock: clock} }

// PassOver notes a turn of a subqueue that has led to nothing. Only its first such job may get a hold.
func (g *Guard) PassOver(subqueue *pending.Subqueue) {
	j := subqueue.Job()
	if !subqueue.HasFailed() && g.isDue(j) && (g.hasSlot(j) || policy.OutermostLimit(j) != nil) {
		g.passed = append(g.passed, passedOver{jobs: subqueue.Rest()})
	}
}

// isDue reports whether a job has waited for reserve_after, and is not about to expire.
func (g *Guard) isDue(j *cluster.Job) bool {
	now := g.clock.Now
	return !g.holds.cluster.Spec.Cluster.ReserveAfter.After(j.SubmittedAt).After(now) && (j.Deadline == nil || j.Deadline.At.After(now))
}

// Protect is told of the spots that a job is about to take. It moves a hold onto them, or gives one
// to the first job that they would set back. It reports whether it did, and the spots may then be held.
func (g *Guard) Protect(j *cluster.Job, spots []cluster.Spot) bool {
	if g.holds.moveOnto(g.clock, j, spots) {
		return true
	}
	if j.Reservation == schema.Hold { // Its turn came when it got the hold.
		return false
	}
	hasReserved, isLimited := false, policy.OutermostLimit(j) != nil
	kept := g.passed[:0]
	for _, passed := range g.passed {
		if !hasReserved {
			passed.first = g.firstOf(passed)
			waiting := passed.first
			if waiting == nil || waiting == j {
				continue
			}
			if isLimited && takesLimit(g.holds.cluster, j, waiting) || takesRoom(j, spots, waiting) {
				hasReserved = g.mayHold(waiting) && g.reserve(waiting)
				continue
			}
		}
		kept = append(kept, passed)
	}
	g.passed = kept
	return hasReserved
}

// firstOf returns nil if none of the jobs could start, even in an idle cluster.
func (g *Guard) firstOf(passed passedOver) *cluster.Job {
	if passed.first != nil {
		return passed.first
	}
	for j := range passed.jobs {
		if !policy.OutgrowsLimits(j) && g.holds.finder.MisfitOf(j.Class) == place.NoMisfit {
			return j
		}
	}
	return nil
}

// rival returns the hold that a job's own would have to replace, or nil.
func (g *Guard) rival(j *cluster.Job) *wait {
	return g.holds.waits.current().bySlot[slotOf(j, policy.WithinLimits(j, vector.Later))]
}

// hasSlot goes by a hold staying with its job until one of a higher priority needs its slot.
func (g *Guard) hasSlot(j *cluster.Job) bool {
	rival := g.rival(j)
	return rival == nil || rival.Job.Spec.Priority < j.Spec.Priority
}

func (g *Guard) mayHold(j *cluster.Job) bool {
	return j.Reservation == "" && g.isDue(j) && policy.GatesOf(g.holds.cluster, j) == 0 && policy.FullQueue(j) == nil && g.hasSlot(j)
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
