package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
)

// Grade tells apart the places that variants of one job have found, when it likes the variants alike.
type Grade struct {
	// flaws has, in this order: the reluctance to go to the nodes, the tasks outside a reservation for its
	// queue, the preferences that are missed, and 1 if it would borrow.
	flaws   [4]int
	packing packing.Cost
}

// Grade judges some spots that a variant has found.
func (f *Finder) Grade(j *cluster.Job, spots []cluster.Spot) Grade {
	grade, avoidance := Grade{packing: f.cost(j.Role(spots[0].Role).Class, spots[0].Node)}, policy.AvoidanceOf(j)
	for _, spot := range spots {
		grade.flaws[0] += int(avoidance.Of(spot.Node))
		if !spot.Node.Bookings.Welcome(j.Spec.Queue) {
			grade.flaws[1]++
		}
		grade.flaws[2] += j.Role(spot.Role).Class.AnswerOf(spot.Node).Misses
	}
	if !policy.IsEntitled(j) {
		grade.flaws[3] = 1
	}
	return grade
}

// IsBetter is false for an equal grade.
func (g Grade) IsBetter(other Grade) bool {
	if order := slices.Compare(g.flaws[:], other.flaws[:]); order != 0 {
		return order < 0
	}
	return g.packing.Compare(&other.packing) < 0
}
