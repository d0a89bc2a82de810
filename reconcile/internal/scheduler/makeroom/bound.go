package makeroom

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// bound is the best that one node could do for a class. It only adds up amounts, and so rules most nodes out cheaply.
type bound struct {
	node   *cluster.Node
	domain *domain
	// cost is a lower bound on that of one task. It is never lower for a larger request.
	cost cost
	// fullness orders the nodes on which nothing must go. It is zero for the others.
	fullness [3]schema.Quantity
	slots    slots
	// heldSlots is no less than the tasks that fit if all the node's holds bind them.
	heldSlots int
	// free is the room if nothing goes.
	free vector.Vector
	// leastFreed is the least that a plan frees if it has a task and a victim here. It is nil if nothing may go.
	leastFreed vector.Vector
	// largest is no less than the GPUs of any victim here. It is vector.Unlimited if one has roles, or
	// counts in no account of the partition.
	largest schema.Quantity
}

// slots is no less than the tasks that fit: if nothing goes, and if all goes that may.
type slots struct{ free, most int }

// manySlots is more than any gang has tasks.
const manySlots = 1 << 24

// bounder works out the bounds of one class.
type bounder struct {
	class   *cluster.Class
	barred  calendar.Barred
	terms   Terms
	allowed *allowances
	// ranked is a buffer.
	ranked []rankedNeed
}

type rankedNeed struct {
	rank Rank
	size float64
	need vector.Vector
	of   *cluster.Settings
}

// bound returns nil if no room can be made on a node.
func (b *bounder) bound(n *cluster.Node) *bound {
	if !policy.CouldUse(b.class, n) || n.Bookings.Closing(b.barred) != nil {
		return nil
	}
	need, victims := b.class.Need(), b.victimsOn(n)
	var buffer [8]schema.Quantity
	most := vector.Vector(append(buffer[:0], n.FreeLater.Free...))
	freeGPUs := n.FreeLater.Total(vector.GPU) + n.Unshared(&n.Loads[vector.Later])
	most[vector.GPU], most[n.TypeAxis] = freeGPUs, freeGPUs
	for _, v := range victims {
		most.Add(v.need, 1)
	}
	if slotsIn(most, need) == 0 {
		return nil
	}
	free := slices.Clone(n.FreeLater.Free)
	free[vector.GPU], free[n.TypeAxis] = freeGPUs, freeGPUs
	counted := slots{free: slotsIn(free, need), most: slotsIn(most, need)}
	lack := lackOf(need, free)
	found := &bound{
		node: n, cost: b.leastCost(n, victims, lack), slots: counted, heldSlots: slotsBesideHolds(n, need, counted.most),
		free: free, leastFreed: leastFreed(victims, lack), largest: largestOf(victims, n.Partition),
	}
	if found.cost.last == noVictim {
		found.fullness = fullnessOf(free, b.class.Request.Packing)
	}
	return found
}

// fullnessOf is lower for a node that packing tends to prefer.
func fullnessOf(free vector.Vector, packing schema.Packing) [3]schema.Quantity {
	if packing == schema.SpreadNodes {
		free = free.Scaled(-1)
	}
	return [...]schema.Quantity{free[vector.GPU], free[vector.CPU], free[vector.Memory]}
}

func largestOf(victims []rankedNeed, p *cluster.Partition) (gpus schema.Quantity) {
	for _, v := range victims {
		if v.of.Partition != p || v.of.Account == nil || v.of.Class.HasRoles() {
			return vector.Unlimited
		}
		gpus = max(gpus, v.need[vector.GPU]*schema.Quantity(v.of.Class.Tasks))
	}
	return gpus
}

// victimsOn returns what might go from a node, by rank and then by size.
func (b *bounder) victimsOn(n *cluster.Node) []rankedNeed {
	allowsAll := b.terms.Key().Queue == nil
	var kinds []kindID
	if !allowsAll {
		kinds = b.allowed.kinds.on(n)
	}
	b.ranked = b.ranked[:0]
	for index, a := range n.Attempts {
		if !allowsAll && !b.allowed.mightAllow(b.terms, kinds[index]) || a.IsStopping {
			continue
		}
		if rank, mayGo := b.terms.Rank(a); mayGo {
			b.ranked = append(b.ranked, rankedNeed{rank, n.Partition.Tree.Share(a.Need), a.Need, a.Settings})
		}
	}
	slices.SortFunc(b.ranked, func(x, y rankedNeed) int {
		return cmp.Or(slices.Compare(x.rank[:], y.rank[:]), cmp.Compare(x.size, y.size))
	})
	return b.ranked
}

// leastCost goes by the resource that costs the most to make up.
func (b *bounder) leastCost(n *cluster.Node, victims []rankedNeed, lack vector.Vector) cost {
	least := cost{last: noVictim}
	for axis, quantity := range lack {
		if own := costOfFreeing(victims, axis, quantity); own.compare(&least) > 0 {
			least = own
		}
	}
	least.size = max(least.size, n.Partition.Tree.Share(lack))
	least.misses = b.class.AnswerOf(n).Misses
	return least
}

// costOfFreeing counts the size of the smallest task of the last rank, since that must go, or a larger one.
func costOfFreeing(victims []rankedNeed, axis vector.Axis, quantity schema.Quantity) cost {
	least := cost{last: noVictim}
	for _, v := range victims {
		if quantity <= 0 {
			break
		}
		if v.need[axis] > 0 && v.rank != least.last {
			least = cost{last: v.rank, size: v.size}
		}
		quantity -= v.need[axis]
	}
	return least
}

func leastFreed(victims []rankedNeed, lack vector.Vector) vector.Vector {
	if len(victims) == 0 {
		return nil
	}
	least := slices.Clone(victims[0].need)
	for axis := range least {
		for _, v := range victims {
			least[axis] = min(least[axis], v.need[axis])
		}
		least[axis] = max(least[axis], lack[axis])
	}
	return least
}

func slotsIn(room, need vector.Vector) int {
	count := schema.Quantity(manySlots)
	for axis, quantity := range need {
		if quantity > 0 {
			count = min(count, room[axis]/quantity)
		}
	}
	return int(count)
}

func slotsBesideHolds(n *cluster.Node, need vector.Vector, most int) int {
	if len(n.Holds) == 0 {
		return most
	}
	var load machine.Load
	for _, hold := range n.Holds {
		hold.AddTo(&load, n)
	}
	room := n.Room(&load)
	return room.Count(need, most)
}

// slotsUnder returns no less than the tasks that fit beside the holds that bind them.
func (b *bound) slotsUnder(binding holdSet) int {
	if b.heldSlots == b.slots.most || slices.ContainsFunc(b.node.Holds, func(hold *cluster.Reservation) bool { return !binding[hold] }) {
		return b.slots.most
	}
	return b.heldSlots
}
