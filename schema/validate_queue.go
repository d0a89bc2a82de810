package schema

import (
	"maps"
	"slices"
	"strings"
)

func (at place) queue(queue *Queue) {
	name := QueueName(at.address.Name)
	at.in("description").text(queue.Description)
	if queue.Parent != "" && refers(at.in("parent"), QueueBlock, queue.Parent, at.spec.Queues) {
		at.in("parent").ancestry(name)
	}
	at.in("guarantee").quota(queue.Guarantee)
	at.in("limit").quota(queue.Limit)
	at.in("total_limit").quota(queue.TotalLimit)
	at.in("allowance").allowance(queue.Allowance, at.lineage(name))
	at.in("idle_gpu").idleGPU(queue.IdleGPU)
	if queue.MinRuntime != nil {
		at.in("min_runtime").duration(*queue.MinRuntime, 0)
	}
	at.in("user_limit").quota(queue.UserLimit)
	if queue.SoftUserLimit && queue.UserLimit.IsZero() {
		at.in("soft_user_limit").report("Argument without effect", "soft_user_limit says how a user_limit binds. Set one, or leave soft_user_limit out.")
	}
	at.in("max_request").amount(queue.MaxRequest)
	if inRange := queue.Weight >= 1.0/maxWeight && queue.Weight <= maxWeight; !inRange {
		at.in("weight").report("Number out of range", "A weight must be above 0, from 0.000001 to %d, not %g.", maxWeight, queue.Weight)
	}
	oneOf(at.in("order"), queue.Order, FairOrder, FIFOOrder)
	oneOf(at.in("state"), queue.State, QueueOpen, QueueClosed, QueuePaused)
	if queue.MaxRunningJobs != nil {
		at.in("max_running_jobs").between(*queue.MaxRunningJobs, 0, maxCount)
	}
	at.in("max_priority").between(queue.MaxPriority, -maxPriority, maxPriority)
	at.in("max_grace").duration(queue.MaxGrace, 0)
	at.in("max_time_limit").duration(queue.MaxTimeLimit, 0)
	at.in("default_time_limit").timeLimit(queue.DefaultTimeLimit, at.lineage(name))
	at.placements(queue.Placements)
	at.queuePools(name, queue)
	at.in("submit").usersAndGroups(queue.Submit)
	at.in("admins").usersAndGroups(queue.Admins)
}

// ancestry reports a cycle once, at its first queue by name, and a tree that is too deep.
func (at place) ancestry(name QueueName) {
	lineage := at.spec.Lineage(name)
	above := at.queues[lineage[len(lineage)-1]].Parent
	_, goesOn := at.queues[above]
	switch {
	case above == name && slices.Min(lineage) == name:
		var cycle []string
		for _, member := range append(lineage, name) {
			cycle = append(cycle, queueAddress(member))
		}
		at.report("Cycle of queues", "These queues are their own ancestors: %s. Change one parent.", strings.Join(cycle, " -> "))
	case len(lineage) > maxQueueDepth && (!goesOn || !slices.Contains(lineage, above)):
		at.report("Queues nested too deeply",
			"Queues nest at most %d deep, and %s is deeper or in a long cycle. Give it a parent nearer the root.", maxQueueDepth, queueAddress(name))
	}
}

func (at place) timeLimit(limit Duration, lineage []QueueName) {
	at.duration(limit, 0)
	for _, name := range lineage {
		if most := at.queues[name].MaxTimeLimit; most != 0 && limit > most {
			at.report("Time limit too long", `%s is "%s", above the max_time_limit of %s, which is "%s". Ask for no more than that.`,
				at.label(), limit, queueAddress(name), most)
			return
		}
	}
}

func (at place) queuePools(name QueueName, queue *Queue) {
	for _, pool := range slices.Sorted(maps.Keys(queue.Partitions)) {
		block, partition := at.in("partition").in(string(pool)), queue.Partitions[pool]
		block.in("description").text(partition.Description)
		block.in("guarantee").quota(partition.Guarantee)
		block.in("limit").quota(partition.Limit)
		if refers(block.in("pool"), NodePoolBlock, pool, at.spec.NodePools) && !at.spec.NodePools[pool].Partition {
			block.in("pool").report("Pool is no partition",
				"The pool %.80q is part of the shared capacity. Set partition = true in it, or remove this block.", pool)
		}
	}
	if queue.DefaultPool != "" {
		refers(at.in("default_pool"), NodePoolBlock, queue.DefaultPool, at.spec.NodePools)
	}
	if _, isParent := at.firstChild[name]; isParent {
		return
	}
	lineage := at.lineage(name)
	for _, holder := range lineage {
		if pool := at.queues[holder].DefaultPool; pool != "" {
			at.at(QueueBlock, string(holder)).in("default_pool").admitted(pool, lineage)
			return
		}
	}
}

// admitted reports a pool that is a partition which no queue of the lineage names.
func (at place) admitted(pool PoolName, lineage []QueueName) {
	if len(lineage) == 0 || !at.spec.NodePools[pool].Partition {
		return
	}
	for _, name := range lineage {
		if _, named := at.queues[name].Partitions[pool]; named {
			return
		}
	}
	at.report("Queue not admitted to the partition",
		"The pool %.80q is a partition that neither %s nor a queue above it names. Add partition { pool = %.80q } to the queue, or use another pool.",
		pool, queueAddress(lineage[0]), pool)
}
