package invariant

import (
	"math/big"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// checkEviction finds an eviction that nothing entitled its claimant to.
func (c *cluster) checkEviction(t task) {
	stop, preemption := t.Attempt.Stop, c.Spec.Cluster.Preemption
	index := slices.IndexFunc(c.Jobs, func(job schema.Job) bool { return job.ID == stop.For })
	if !preemption.Enabled || stop.At.Before(preemption.MinRuntime.After(t.Attempt.PlacedAt)) {
		c.violated("%s is evicted, though preemption is off or it is within its min_runtime", t.id())
	}
	if t.job.Spec.IsGang() && slices.ContainsFunc(t.job.Tasks, func(other schema.Task) bool { return other.State.HoldsRoom() && other.Attempt.Stop == nil }) {
		c.violated("%s is evicted without the rest of its gang", t.id())
	}
	if index < 0 {
		return // The claimant has expired.
	}
	claimant := &c.Jobs[index]
	if claimant.Spec.Queue == t.job.Spec.Queue {
		if !c.queue(claimant.Spec.Queue).PreemptByPriority || claimant.Spec.Priority <= t.job.Spec.Priority {
			c.violated("%s is evicted for job %s of its own queue, which has no right by priority", t.id(), claimant.ID)
		}
		return
	}
	partition, mine, theirs := c.partitionOf(claimant), c.Spec.Lineage(claimant.Spec.Queue), c.Spec.Lineage(t.job.Spec.Queue)
	for _, name := range theirs {
		if slices.Contains(mine, name) {
			break
		}
		use := map[int]schema.Amount{}
		add(use, 0, c.queueUse[queueInPartition{name, partition}])
		for _, claim := range c.claimed {
			add(use, 0, claim.Attempt.Resources)
		}
		guarantee := c.guarantee(name, partition, c.capacity[partition])
		if _, parent := c.declaredGuarantee(name, partition); parent != "" && !slices.Contains(mine, parent) {
			guarantee = c.backedGuarantee(name, partition)
		}
		if !c.queue(name).Preemptible || c.admits(t.job.Spec.Queue, partition) && covers(guarantee, t.Attempt.Resources) && !exceeds(use[0], guarantee) {
			c.violated("%s is evicted, though queue %s is not preemptible or not above its guarantee", t.id(), name)
		}
	}
	tasks := 1
	if claimant.Spec.IsGang() {
		tasks = claimant.Spec.Replicas
	}
	// The claimant's branch is the highest of its queues that has a part of the partition, and is not the victim's too.
	var branch schema.Amount
	for index, name := range mine {
		_, isNamed := c.queue(name).Partitions[partition]
		if isShared := slices.Contains(theirs, name) && c.admits(t.job.Spec.Queue, partition); !isShared && (partition == "" || isNamed || index == 0) {
			branch = c.guarantee(name, partition, c.installed(partition))
		}
	}
	if total := c.demandOf(claimant, tasks).total; !covers(branch, total) || exceeds(total, branch) {
		c.violated("%s is evicted for job %s, which is not within a guarantee", t.id(), claimant.ID)
	}
}

// installed returns the capacity of a partition with every node and device in service.
func (c *cluster) installed(partition schema.PoolName) schema.Amount {
	sums := map[schema.PoolName]schema.Amount{partition: {}}
	for _, h := range c.hosts {
		add(sums, h.partition, h.installed)
	}
	for resource, present := range c.capacity[partition] {
		sums[partition][resource] = max(sums[partition][resource], present)
	}
	return sums[partition]
}

func covers(guarantee, amount schema.Amount) bool {
	return slices.ContainsFunc(guarantee.Resources(), func(resource schema.Resource) bool { return amount[resource] > 0 })
}

func exceeds(amount, guarantee schema.Amount) bool {
	return slices.ContainsFunc(guarantee.Resources(), func(resource schema.Resource) bool {
		return amount[resource] > guarantee[resource]
	})
}

// declaredGuarantee also returns the queue that a queue's guarantee is a part of.
func (c *cluster) declaredGuarantee(name schema.QueueName, partition schema.PoolName) (schema.Budget, schema.QueueName) {
	if partition == "" {
		return c.queue(name).Guarantee, c.queue(name).Parent
	}
	for _, above := range c.Spec.Lineage(name)[1:] {
		if _, named := c.queue(above).Partitions[partition]; named {
			return c.queue(name).Partitions[partition].Guarantee, above
		}
	}
	return c.queue(name).Partitions[partition].Guarantee, ""
}

// siblings returns the queues whose guarantees are parts of one queue's.
func (c *cluster) siblings(parent schema.QueueName, partition schema.PoolName) (names []schema.QueueName) {
	for name := range c.Spec.EffectiveQueues() {
		if _, above := c.declaredGuarantee(name, partition); above == parent {
			names = append(names, name)
		}
	}
	return names
}

// guarantee returns the resources of which a queue is guaranteed some, out of a capacity.
func (c *cluster) guarantee(name schema.QueueName, partition schema.PoolName, capacity schema.Amount) schema.Amount {
	if name == "" {
		return capacity
	}
	budget, parent := c.declaredGuarantee(name, partition)
	wholes, guarantee := c.guarantee(parent, partition, capacity), schema.Amount{}
	for _, resource := range slices.Concat(wholes.Resources(), budget.Resources()) {
		left, percentages := wholes[resource], schema.Quantity(0)
		for _, sibling := range c.siblings(parent, partition) {
			theirs, _ := c.declaredGuarantee(sibling, partition)
			portion, _ := theirs.Portion(resource)
			left = max(left-portion.Quantity, 0)
			percentages += somePart(portion.Percent, wholes[resource])
		}
		portion, _ := budget.Portion(resource)
		if mine := portion.Quantity + fitted(somePart(portion.Percent, wholes[resource]), percentages, left); mine > 0 {
			guarantee[resource] = mine
		}
	}
	return guarantee
}

// backedGuarantee returns as much of a queue's guarantee as the queues above it cover.
func (c *cluster) backedGuarantee(name schema.QueueName, partition schema.PoolName) schema.Amount {
	guarantee := c.guarantee(name, partition, c.capacity[partition])
	_, parent := c.declaredGuarantee(name, partition)
	if parent == "" {
		return guarantee
	}
	promised := map[int]schema.Amount{}
	for _, sibling := range c.siblings(parent, partition) {
		add(promised, 0, c.guarantee(sibling, partition, c.capacity[partition]))
	}
	available := c.backedGuarantee(parent, partition)
	for resource, quantity := range guarantee {
		guarantee[resource] = fitted(quantity, promised[0][resource], available[resource])
	}
	return guarantee
}

// fitted scales a part down with its total, but not to nothing.
func fitted(part, total, available schema.Quantity) schema.Quantity {
	if part == 0 || total <= available {
		return part
	}
	scaled := new(big.Int).Mul(big.NewInt(int64(part)), big.NewInt(int64(available)))
	return max(schema.Quantity(scaled.Quo(scaled, big.NewInt(int64(total))).Int64()), 1)
}

// somePart is a percentage that leaves something of anything.
func somePart(percent schema.Percent, whole schema.Quantity) schema.Quantity {
	return max(percent.Of(whole), min(schema.Quantity(percent), whole, 1))
}
