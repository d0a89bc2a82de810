// Package packing ranks the nodes that have room for a task.
package packing

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Cost is lower for a better node. Later parts settle ties.
type Cost [4]schema.Quantity

// Compare orders costs, the lowest first.
func (c *Cost) Compare(other *Cost) int { return slices.Compare(c[:], other[:]) }

// Rank returns the cost of putting need into a room that holds it.
func Rank(packing schema.Packing, offered vector.Vector, room *machine.Room, need vector.Vector) Cost {
	if packing == schema.SpreadNodes {
		return spread(offered, room, need)
	}
	return pack(room, need)
}

// pack fills the tightest gap, so that whole GPUs and whole nodes stay free. A task with no
// GPU goes where the fewest GPUs are left for it to strand.
func pack(room *machine.Room, need vector.Vector) Cost {
	var piece schema.Quantity
	if machine.IsFraction(need) {
		piece = schema.Whole
		if index, _ := slices.BinarySearch(room.Pieces, need[vector.GPU]); index < len(room.Pieces) {
			piece = room.Pieces[index]
		}
	}
	return Cost{piece, room.Total(vector.GPU), room.Free[vector.CPU], room.Free[vector.Memory]}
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
	return Cost{highest, sum}
}
