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
	if !preemption.Enabled || stop.At.Before(c.Spec.MinRuntimeOf(t.job.Spec.Queue).After(t.Attempt.PlacedAt)) {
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
			add(use, 0, claim.typed())
		}
		guarantee := c.guarantee(name, partition, c.capacity[partition])
		if _, parent := c.declaredGuarantee(name, partition); parent != "" && !slices.Contains(mine, parent) {
			guarantee = c.backedGuarantee(name, partition)
		}
		guarantee = bearing(c.unlessSpent(name, guarantee, -rounding), t.withItsGang(c))
		if !c.queue(name).Preemptible || c.admits(t.job.Spec.Queue, partition) && covers(guarantee, t.typed()) && !exceeds(use[0], guarantee) {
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
			branch = c.unlessSpent(name, c.guarantee(name, partition, c.installed(partition)), rounding)
		}
	}
	total := c.claimOf(claimant, tasks)
	isWithin := covers(branch, total) && !exceeds(total, bearing(branch, total))
	if total != nil && !isWithin && !c.hasLowerShare(claimant, total, t) {
		c.violated("%s is evicted for job %s, which is not within a guarantee", t.id(), claimant.ID)
	}
}

// withItsGang returns what goes if a task does.
func (t task) withItsGang(c *cluster) schema.Amount {
	sums := map[int]schema.Amount{}
	for _, other := range c.tasks {
		if other.Task == t.Task || other.job == t.job && t.job.Spec.IsGang() {
			add(sums, 0, other.typed())
		}
	}
	return sums[0]
}

// claimOf returns what a claimant's placement is charged. It is nil if that depends on which of its claims is meant.
func (c *cluster) claimOf(job *schema.Job, tasks int) schema.Amount {
	if cards := c.cards(job); len(cards) == 1 {
		return c.demandOf(job, tasks, cards[0]).total
	}
	if len(job.Reserved) != tasks || job.Reservation != schema.Claim || tasks < job.Spec.Replicas {
		return nil
	}
	sums := map[int]schema.Amount{}
	for _, claim := range c.claimed {
		if claim.job == job {
			add(sums, 0, claim.typed())
		}
	}
	return sums[0]
}

// hasLowerShare reports whether fair share could let a claimant evict a task: its placement alone is a lower
// share for its branch than the victim's branch has.
func (c *cluster) hasLowerShare(claimant *schema.Job, total schema.Amount, victim task) bool {
	partition := c.partitionOf(claimant)
	if !c.Spec.Cluster.Preemption.FairShare || partition != "" { // A partition has a tree of its own.
		return c.Spec.Cluster.Preemption.FairShare
	}
	mine, theirs := c.Spec.Lineage(claimant.Spec.Queue), c.Spec.Lineage(victim.job.Spec.Queue)
	for mine[len(mine)-1] == theirs[len(theirs)-1] {
		mine, theirs = mine[:len(mine)-1], theirs[:len(theirs)-1]
	}
	share := func(name schema.QueueName, use schema.Amount) (highest float64) {
		for resource, whole := range c.capacity[""] {
			if by := c.Spec.Cluster.ShareBy; whole > 0 && (by == resource || by == schema.Dominant && !resource.IsTyped()) {
				highest = max(highest, float64(use[resource])/float64(whole)/c.queue(name).Weight)
			}
		}
		return highest
	}
	branch, use := theirs[len(theirs)-1], map[int]schema.Amount{}
	add(use, 0, c.queueUse[queueInPartition{branch, ""}])
	for _, claim := range c.claimed {
		if slices.Contains(c.Spec.Lineage(claim.job.Spec.Queue), branch) {
			add(use, 0, claim.typed())
		}
	}
	return share(mine[len(mine)-1], total) < share(branch, use[0])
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
	available := c.unlessSpent(parent, c.backedGuarantee(parent, partition), -rounding)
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
