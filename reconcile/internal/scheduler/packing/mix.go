package packing

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// MaxDemands is the most demands in a Mix.
const MaxDemands = 64

// Filters has a bit for each of a mix's distinct conditions on the node.
type Filters uint64

// Demand is a request for GPUs that is likely to come.
type Demand struct {
	CPU, Memory, GPU schema.Quantity
	// Filter is the bit of its conditions, or 0 if it has none.
	Filter Filters
	Weight int64
}

// Mix is demands, ordered by GPU.
type Mix []Demand

// Usable measures how much of a room's idle GPU capacity the mix could use, on a node that
// passes some filters. For each demand that fits, it adds two figures: the capacity in pieces
// that are large enough, and what the demand would take if it alone filled the node.
func (m Mix) Usable(room *machine.Room, passed Filters) (usable int64) {
	cpu, memory := room.Free[vector.CPU], room.Free[vector.Memory]
	var gpu, tasks, largeEnough schema.Quantity
	for index := range m {
		demand := &m[index]
		if demand.CPU > cpu || demand.Memory > memory || demand.Filter&^passed != 0 {
			continue
		}
		if demand.GPU != gpu {
			gpu = demand.GPU
			tasks, largeEnough = gpusFor(room, gpu)
		}
		if tasks > 0 {
			usable += demand.Weight * int64(largeEnough+gpu*atMost(atMost(tasks, cpu, demand.CPU), memory, demand.Memory))
		}
	}
	return usable
}

func gpusFor(room *machine.Room, need schema.Quantity) (tasks, largeEnough schema.Quantity) {
	largeEnough = room.Free[vector.GPU]
	if need >= schema.Whole {
		return largeEnough / need, largeEnough
	}
	if !room.Sharing {
		return 0, 0
	}
	tasks = largeEnough / schema.Whole * (schema.Whole / need)
	for _, piece := range room.Pieces {
		if piece >= need {
			tasks, largeEnough = tasks+piece/need, largeEnough+piece
		}
	}
	return tasks, largeEnough
}

func atMost(tasks, free, need schema.Quantity) schema.Quantity {
	if need == 0 {
		return tasks
	}
	return min(tasks, free/need)
}
