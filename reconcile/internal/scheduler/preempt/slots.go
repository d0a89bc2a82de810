package preempt

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// largeGang is the number of tasks from which counting slots costs less than judging a claim after each of its victims' exits.
const largeGang = 16

// slotCount is no less than the tasks of a claim's gang that could start now, if the claim did not count.
type slotCount struct {
	claim *cluster.Reservation
	// class is that of the role with the most tasks. The others are not counted.
	class  *cluster.Class
	byNode map[*cluster.Node]int
	total  int
}

func countSlots(claim *cluster.Reservation) *slotCount {
	class := slices.MaxFunc(slices.Collect(claim.Job.Class.Parts()), func(a, b *cluster.Class) int { return a.Tasks - b.Tasks })
	count := &slotCount{claim: claim, class: class, byNode: map[*cluster.Node]int{}}
	for _, n := range claim.Job.Partition.Nodes {
		count.update(n)
	}
	return count
}

func (s *slotCount) isEnough() bool { return s.total >= s.class.Tasks }

func (s *slotCount) update(n *cluster.Node) {
	class, room := s.class, n.Free
	slots := 0
	if slices.Contains(n.Claims, s.claim) {
		room = n.Room(&n.Loads[vector.Now])
	}
	if room.Fits(class.Need()) && policy.IsEligible(class, n) {
		slots = room.Count(class.Need(), class.Tasks)
	}
	if slots != s.byNode[n] {
		s.total += slots - s.byNode[n]
		s.byNode[n] = slots
	}
}
