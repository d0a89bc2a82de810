package nodeset

import (
	"cmp"
	"slices"
	"sort"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Rooms finds the nodes of a list by their room. It builds each of its indexes when that is first needed.
type Rooms struct {
	rooms []machine.Room
	// nonEmpty holds the nodes with anything free of a resource.
	nonEmpty map[vector.Axis]Set
	// fitting is for GPUs and devices, of which tasks ask for few different amounts.
	fitting map[amount]Set
	ranked  map[vector.Axis]*ranking
}

type amount struct {
	axis     vector.Axis
	quantity schema.Quantity
}

// ranking orders the nodes by what they have free of one resource, the most first.
type ranking struct {
	nodes []rankedNode
	// leaders holds the first 0 nodes, the first 64, the first 128 and so on.
	leaders []Set
}

type rankedNode struct {
	free     schema.Quantity
	position int
}

// NewRooms takes the room of each node.
func NewRooms(rooms []machine.Room) *Rooms {
	return &Rooms{rooms: rooms, nonEmpty: map[vector.Axis]Set{}, fitting: map[amount]Set{}, ranked: map[vector.Axis]*ranking{}}
}

// Fitting returns the nodes of a set in whose room a need fits.
func (r *Rooms) Fitting(set Set, need vector.Vector) Set {
	for axis, quantity := range slices.Backward(need) { // GPUs and devices rule out the most.
		switch {
		case quantity == 0 || set == nil:
		case axis >= vector.GPU:
			set = set.And(r.fittingDevices(need, axis))
		case set.Len() <= wordBits:
			set = set.Where(func(position int) bool { return r.rooms[position].Free[axis] >= quantity })
		default:
			set = set.And(r.rankedBy(axis).atLeast(quantity))
		}
	}
	return set
}

func (r *Rooms) fittingDevices(need vector.Vector, axis vector.Axis) Set {
	key := amount{axis, need[axis]}
	if _, isKnown := r.fitting[key]; !isKnown {
		alone := need.Only(axis)
		r.fitting[key] = Full(len(r.rooms)).Where(func(position int) bool { return r.rooms[position].Fits(alone) })
	}
	return r.fitting[key]
}

// Total adds up what a set has free of a resource, and stops once that is enough.
func (r *Rooms) Total(set Set, axis vector.Axis, enough schema.Quantity) (total schema.Quantity) {
	if _, isKnown := r.nonEmpty[axis]; !isKnown {
		r.nonEmpty[axis] = Full(len(r.rooms)).Where(func(position int) bool { return r.rooms[position].Total(axis) > 0 })
	}
	for position := range set.among(r.nonEmpty[axis]) {
		total += r.rooms[position].Total(axis)
		if total >= enough {
			break
		}
	}
	return total
}

// Most returns the most that one node of a set has free of a resource.
func (r *Rooms) Most(set Set, axis vector.Axis) schema.Quantity {
	for _, node := range r.rankedBy(axis).nodes {
		if set.Has(node.position) {
			return node.free
		}
	}
	return 0
}

func (r *Rooms) rankedBy(axis vector.Axis) *ranking {
	if known := r.ranked[axis]; known != nil {
		return known
	}
	ranked := &ranking{nodes: make([]rankedNode, len(r.rooms)), leaders: []Set{newSet(len(r.rooms))}}
	for position, room := range r.rooms {
		ranked.nodes[position] = rankedNode{room.Free[axis], position}
	}
	slices.SortFunc(ranked.nodes, func(a, b rankedNode) int { return cmp.Compare(b.free, a.free) })
	for end := wordBits; end <= len(ranked.nodes); end += wordBits {
		ranked.leaders = append(ranked.leaders, ranked.extend(len(ranked.leaders)-1, end))
	}
	r.ranked[axis] = ranked
	return ranked
}

func (r *ranking) atLeast(quantity schema.Quantity) Set {
	end := sort.Search(len(r.nodes), func(rank int) bool { return r.nodes[rank].free < quantity })
	return r.extend(end/wordBits, end)
}

// extend returns one of the leaders with the nodes that follow it, up to a rank.
func (r *ranking) extend(leader, end int) Set {
	set := slices.Clone(r.leaders[leader])
	for _, node := range r.nodes[leader*wordBits : end] {
		set.add(node.position)
	}
	return set
}
