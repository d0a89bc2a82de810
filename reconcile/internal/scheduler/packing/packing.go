// Package packing ranks the nodes that have room for a task.
package packing

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Cost is lower for a better node. Later parts settle ties.
type Cost [4]int64

// Compare orders costs, the lowest first.
func (c *Cost) Compare(other *Cost) int { return slices.Compare(c[:], other[:]) }

// Site is a node's room, as one mix sees it.
type Site struct {
	Offered vector.Vector
	Room    machine.Room
	Passed  Filters
	// Usable is what the mix's method of that name returns for it.
	Usable int64
}

// Rank returns the cost of a request at a site that holds it.
func (m Mix) Rank(request *machine.Request, site *Site) Cost {
	if request.Packing == schema.SpreadNodes {
		return spread(site.Offered, &site.Room, request.Need)
	}
	return m.pack(site, request.Need)
}

// pack takes the node that loses the least usable GPU capacity, and among those the fullest.
func (m Mix) pack(site *Site, need vector.Vector) Cost {
	room := &site.Room
	cost := Cost{0, int64(room.Total(vector.GPU)), int64(room.Free[vector.CPU]), int64(room.Free[vector.Memory])}
	if site.Usable == 0 {
		return cost
	}
	after := machine.Room{Sharing: room.Sharing, Pieces: room.Pieces, Free: vector.Vector{
		room.Free[vector.CPU] - need[vector.CPU], room.Free[vector.Memory] - need[vector.Memory], room.Free[vector.GPU],
	}}
	if machine.IsFraction(need) { // It takes the fullest GPU that has room.
		after.Pieces = append(make([]schema.Quantity, 0, 16), room.Pieces...)
		index, _ := slices.BinarySearch(after.Pieces, need[vector.GPU])
		if index == len(after.Pieces) {
			after.Pieces = append(after.Pieces, schema.Whole)
			after.Free[vector.GPU] -= schema.Whole
		}
		after.Pieces[index] -= need[vector.GPU]
	} else {
		after.Free[vector.GPU] -= need[vector.GPU]
	}
	cost[0] = site.Usable - m.Usable(&after, site.Passed)
	return cost
}

// spread takes the node that would be least full, in the resources that the task uses.
func spread(offered vector.Vector, room *machine.Room, need vector.Vector) Cost {
	var highest, sum schema.Quantity
	for axis, quantity := range need {
		if quantity > 0 {
			used := offered[axis] - room.Total(axis) + quantity
			millionths := schema.Quantity(1e6 * (float64(used) / float64(offered[axis])))
			highest, sum = max(highest, millionths), sum+millionths
		}
	}
	return Cost{int64(highest), int64(sum)}
}
