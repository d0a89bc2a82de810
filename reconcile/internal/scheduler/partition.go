package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// partition is a set of nodes that is divided on its own: one pool, or the shared capacity.
type partition struct {
	// name is empty for the shared capacity.
	name schema.PoolName
	tree *shares.Tree
	// capacity may be ahead of the tree's, until resolveShares.
	capacity vector.Vector
	// inGrace is what the tasks that are being evicted hold.
	inGrace  vector.Vector
	branches map[*shares.Account]*branch
	// nodes are ordered by name.
	nodes   []*node
	classes classes
	// changed lists the nodes whose room has changed since the last pass began.
	changed []*node
	// stuck lists the shapes for which the last search found no place.
	stuck []*shape
	// waiting holds every leaf that has a bundle, and perhaps some that no longer do.
	waiting map[*branch]struct{}
}

func (s *Scheduler) buildPartitions() {
	names := []schema.PoolName{""}
	for _, name := range slices.Sorted(maps.Keys(s.spec.NodePools)) {
		if s.spec.NodePools[name].Partition {
			names = append(names, name)
		}
	}
	for _, name := range names {
		p := &partition{
			name: name, tree: shares.NewTree(s.spec, s.axes, name), capacity: s.axes.Zero(), inGrace: s.axes.Zero(),
			branches: make(map[*shares.Account]*branch),
			waiting:  make(map[*branch]struct{}),
		}
		s.growBranch(p, p.tree.Root, nil)
		s.partitions = append(s.partitions, p)
	}
	s.resolveUserLimits()
}

// partitionOf returns the partition that holds a pool's nodes.
func (s *Scheduler) partitionOf(pool schema.PoolName) *partition {
	index, found := slices.BinarySearchFunc(s.partitions, pool, func(p *partition, name schema.PoolName) int { return cmp.Compare(p.name, name) })
	if !found {
		index = 0
	}
	return s.partitions[index]
}

// resolveShares brings guarantees and limits up to date with the capacity present.
func (s *Scheduler) resolveShares() {
	changed := false
	for _, p := range s.partitions {
		if !slices.Equal(p.capacity, p.tree.Root.Guarantee) {
			p.tree.SetCapacity(p.capacity)
			changed = true
			for b := range p.waiting {
				b.isShuffled = true
			}
		}
	}
	if changed {
		s.cache.prospects = nil // Their sizes are shares of the capacity.
		s.resolveUserLimits()
	}
}

func (s *Scheduler) resolveUserLimits() {
	for _, q := range s.queues {
		if q.userLimit != nil {
			s.resolveUserLimit(q)
		}
	}
}
