package reserve

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// moveOnto moves a hold to where a job is about to start, if a task of the holder would fit there now.
// It reports whether it moved one.
func (h *Holds) moveOnto(clock *policy.Clock, j *cluster.Job, spots []cluster.Spot) bool {
	x := h.waits.current()
	for _, w := range x.all {
		var free []*cluster.Node
		for _, spot := range spots {
			for role := range w.Job.Roles() {
				if n := spot.Node; w.couldMoveTo(n, role) && x.unheldRoom(n).Fits(role.Class.Need()) {
					free = append(free, n)
				}
			}
		}
		if free == nil {
			continue
		}
		if most := w.mostBlockersAfterMove(j); most >= 0 && !h.bindingOf(clock.Now, j, true).hasRightTo(w) && h.move(clock, w, free, most) {
			return true
		}
	}
	return false
}

// couldMoveTo goes by amounts, and by the GPU model that a role's tasks share.
func (w *wait) couldMoveTo(n *cluster.Node, role cluster.Role) bool {
	class := role.Class
	return n.Free.Fits(class.Need()) && len(w.Tasks) > 0 && len(w.blockers) > len(w.underLimits) &&
		policy.IsEligible(class, n) && policy.GPUModelFor(class, n) == policy.GPUModelFor(class, w.Tasks[role.First()].Node)
}

// mostBlockersAfterMove says how much a move must gain to be worth a job's room. It is negative if none is.
// Any gain will do if the job would break up room that fits one of the holder's tasks. If the job would
// use that room as well, only the start of a larger job is worth it.
func (w *wait) mostBlockersAfterMove(j *cluster.Job) int {
	holder := w.Job
	switch axis := holder.Partition.Tree.DominantAxis(holder.Class.Total); {
	case j.Reservation != schema.Hold && holder.Class.Largest()[axis] > j.Class.Largest()[axis]:
		return len(w.blockers) - 1
	case policy.IsLarger(holder, j):
		return 0
	default:
		return -1
	}
}

// move plans a hold anew on its own nodes and some free ones. It keeps the job's patience.
func (h *Holds) move(clock *policy.Clock, w *wait, free []*cluster.Node, mostBlockers int) bool {
	j, nodes := w.Job, slices.Concat(w.nodes, free)
	slices.SortFunc(nodes, cluster.CompareNodes)
	terms := termsOf(clock, j)
	if terms.isBehind {
		terms.spared = j.Queue
	}
	plan := h.planner.PlanOn(slices.Compact(nodes), clock, j, terms, func(r *cluster.Reservation) bool { return !r.Job.Is(j) })
	if plan == nil {
		return false
	}
	moved := draftWait(h.cluster, j, terms, plan.Spots)
	if len(moved.blockers) > mostBlockers || !moved.leadsToStart(h.cluster) {
		return false
	}
	h.cluster.Release(w.Reservation)
	h.cluster.Reserve(j, schema.Hold, plan.Spots)
	return true
}
