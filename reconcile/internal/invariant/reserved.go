package invariant

import (
	"math/big"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// addReserved takes in the room that is kept for a job.
func (c *cluster) addReserved(job *schema.Job) {
	for _, allocation := range job.Reserved {
		t := task{&schema.Task{Attempt: schema.Attempt{Allocation: allocation}}, job, c.byName[allocation.Node]}
		if t.host == nil {
			c.violated("job %s has reserved room on the unknown node %s", job.ID, allocation.Node)
			continue
		}
		if t.host.isReserved = true; job.Reservation == schema.Claim {
			c.claimed = append(c.claimed, t)
		} else {
			c.held = append(c.held, t)
		}
	}
}

// checkReserved finds claims that the tasks which stay are in the way of, holds that overlap,
// and gangs that have reserved only a part.
func (c *cluster) checkReserved() {
	staying := slices.DeleteFunc(slices.Clone(c.tasks), func(t task) bool { return t.State == schema.TaskStopping })
	for what, tasks := range map[string][]task{"with claims met, ": slices.Concat(staying, c.claimed), "among holds, ": c.held} {
		hosts := map[*host]*host{}
		for _, t := range tasks {
			if t.host.isReserved && hosts[t.host] == nil {
				hosts[t.host] = newHost(c.Spec, t.host.Node)
			}
			if t.host.isReserved {
				hosts[t.host].take(t)
			}
		}
		for _, h := range hosts {
			c.checkHost(what, h)
		}
	}
	for _, job := range c.Jobs {
		if job.Spec.IsGang() && len(job.Reserved) != 0 && len(job.Reserved) != job.Spec.Replicas {
			c.violated("gang %s has reserved room for %d of %d tasks", job.ID, len(job.Reserved), job.Spec.Replicas)
		}
	}
}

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
		guarantee := c.guarantee(name, partition)
		if !c.queue(name).Preemptible || c.admits(t.job.Spec.Queue, partition) && covers(guarantee, t.Attempt.Resources) && !exceeds(use[0], 1, guarantee) {
			c.violated("%s is evicted, though queue %s is not preemptible or not above its guarantee", t.id(), name)
		}
	}
	charge, guarantee, tasks := c.Spec.Cluster.Charge(claimant.Spec.Resources), c.guarantee(claimant.Spec.Queue, partition), 1
	if claimant.Spec.IsGang() {
		tasks = claimant.Spec.Replicas
	}
	if !covers(guarantee, charge) || exceeds(charge, tasks, guarantee) {
		c.violated("%s is evicted for job %s, which is not within a guarantee", t.id(), claimant.ID)
	}
}

func covers(guarantee, amount schema.Amount) bool {
	return slices.ContainsFunc(guarantee.Resources(), func(resource schema.Resource) bool { return amount[resource] > 0 })
}

func exceeds(amount schema.Amount, times int, guarantee schema.Amount) bool {
	return slices.ContainsFunc(guarantee.Resources(), func(resource schema.Resource) bool {
		return amount[resource]*schema.Quantity(times) > guarantee[resource]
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

// guarantee returns the resources of which a queue is guaranteed some.
func (c *cluster) guarantee(name schema.QueueName, partition schema.PoolName) schema.Amount {
	if name == "" {
		return c.capacity[partition]
	}
	budget, parent := c.declaredGuarantee(name, partition)
	guarantee := schema.Amount{}
	for resource, whole := range c.guarantee(parent, partition) {
		promised := new(big.Int)
		for sibling := range c.Spec.EffectiveQueues() {
			if theirs, above := c.declaredGuarantee(sibling, partition); above == parent {
				portion, _ := theirs.Portion(resource)
				promised.Add(promised, big.NewInt(int64(portion.Of(whole))))
			}
		}
		portion, _ := budget.Portion(resource)
		mine, has := big.NewInt(int64(portion.Of(whole))), big.NewInt(int64(whole))
		if promised.Cmp(has) > 0 {
			mine.Quo(mine.Mul(mine, has), promised)
		}
		if mine.Sign() > 0 {
			guarantee[resource] = schema.Quantity(mine.Int64())
		}
	}
	return guarantee
}
