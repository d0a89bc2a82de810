package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Partition is a set of nodes that is divided on its own: one pool, or the shared capacity.
type Partition struct {
	// Name is empty for the shared capacity.
	Name schema.PoolName
	Tree *shares.Tree
	// Calendar is the cluster's.
	Calendar *calendar.Calendar
	// Accounts has each queue that is admitted here.
	Accounts map[schema.QueueName]*Account
	// Capacity may be ahead of the tree's, until ResolveShares.
	Capacity vector.Vector
	// InGrace is what the tasks that are being evicted hold.
	InGrace vector.Vector
	// Nodes are ordered by name.
	Nodes []*Node

	// installed is the capacity that there would be with every node and device in service.
	installed vector.Vector
	// yielding is ordered by id.
	yielding []*Job
}

// Account is a queue in one partition. Its own fields count the queue's own jobs, so those of a leaf.
type Account struct {
	*shares.Account
	Users UsersUse
	// Pasts holds the users that have a meter for fair share.
	Pasts map[schema.UserName]shares.Past
	// Running holds the jobs that have a task on a node, or a claim.
	Running map[*Job]struct{}
}

func newPartitions(spec *schema.Spec, axes vector.Axes, queues map[schema.QueueName]*Queue) (partitions []*Partition) {
	names := []schema.PoolName{""}
	for _, name := range slices.Sorted(maps.Keys(spec.NodePools)) {
		if spec.NodePools[name].Partition {
			names = append(names, name)
		}
	}
	for _, name := range names {
		p := &Partition{Name: name, Tree: shares.NewTree(spec, axes, name), Accounts: map[schema.QueueName]*Account{}, Capacity: axes.Zero(), InGrace: axes.Zero(), installed: axes.Zero()}
		for queue := range queues {
			if account := p.Tree.Account(queue); account != nil {
				p.Accounts[queue] = &Account{Account: account, Users: UsersUse{}, Pasts: map[schema.UserName]shares.Past{}, Running: map[*Job]struct{}{}}
			}
		}
		partitions = append(partitions, p)
	}
	return partitions
}

// PartitionOf returns the partition that holds a pool's nodes.
func (c *Cluster) PartitionOf(pool schema.PoolName) *Partition {
	index, isFound := slices.BinarySearchFunc(c.Partitions, pool, func(p *Partition, name schema.PoolName) int { return cmp.Compare(p.Name, name) })
	if !isFound {
		index = 0
	}
	return c.Partitions[index]
}

// ResolveShares brings guarantees and limits up to date with the capacity present.
// Call it before reading them, if nodes may have changed.
func (c *Cluster) ResolveShares() {
	hasChanged := false
	for _, p := range c.Partitions {
		if c.hasNewGuarantees || !p.Tree.HasCapacity(p.Capacity, p.installed) {
			p.Tree.SetCapacity(p.Capacity, p.installed)
			hasChanged = true
		}
	}
	c.hasNewGuarantees = false
	if hasChanged {
		c.Versions.Shares++
		c.resolveQueueLimits()
	}
}

func (c *Cluster) resolveQueueLimits() {
	for _, q := range c.Queues {
		if q.PerUser != nil || q.Total != nil {
			q.resolveLimits(c.Axes, c.Partitions)
		}
	}
}
