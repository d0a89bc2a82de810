package scheduler

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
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
	nodes []*node
	// classes holds the nodes that take work, in no order.
	classes    []*class
	classByKey map[string]*class
	// changed lists the nodes whose room has changed since the last pass began.
	changed []*node
	// stuck lists the shapes for which the last search found no place.
	stuck []*shape
	// waiting holds every leaf that has a bundle, and perhaps some that no longer do.
	waiting map[*branch]struct{}
}

// class is the nodes that have the same room, so that they are judged once.
type class struct {
	key   string
	index int
	room  machine.Room
	// site is as the mix siteFor sees the room.
	site    packing.Site
	siteFor *schema.Mix
	// members are ordered by name.
	members []*node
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
			branches:   make(map[*shares.Account]*branch),
			classByKey: make(map[string]*class), waiting: make(map[*branch]struct{}),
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

// classify moves a node to the class of its present room.
func (s *Scheduler) classify(n *node) {
	if s.isLoading {
		return
	}
	p := n.partition
	s.noteChange(n)
	p.declassify(n)
	if n.taken = &n.loads[vector.Now]; len(n.claims) > 0 {
		n.taken = n.taken.Clone()
		n.taken.Widen(&n.loads[vector.Later])
	}
	n.room = n.Room(n.taken)
	if n.laterRoom = n.room; len(n.claims) > 0 || !n.loads[vector.Now].IsLike(&n.loads[vector.Later]) {
		n.laterRoom = n.Room(&n.loads[vector.Later])
	}
	if !n.changed {
		n.changed, p.changed = true, append(p.changed, n)
	}
	if !n.takesWork() {
		return
	}
	key := classKey(make([]byte, 0, 128), n)
	c := p.classByKey[string(key)]
	if c == nil {
		c = &class{key: string(key), index: len(p.classes), room: n.room}
		p.classes, p.classByKey[c.key] = append(p.classes, c), c
	}
	c.members, n.class = insertSorted(c.members, n, compareNodes), c
}

// cost says how well a task packs on a node of a class that has room for it.
func (s *Scheduler) cost(c *class, sh *shape) packing.Cost {
	if c.siteFor != s.mix.stored || c.site.Offered == nil {
		c.site, c.siteFor = s.mix.site(c.members[0], c.room), s.mix.stored
	}
	return s.mix.demands.Rank(&sh.request, &c.site)
}

func (p *partition) declassify(n *node) {
	c := n.class
	if c == nil {
		return
	}
	c.members, n.class = removeSorted(c.members, n, compareNodes), nil
	if len(c.members) == 0 {
		last := p.classes[len(p.classes)-1]
		p.classes[c.index], last.index = last, c.index
		p.classes = p.classes[:len(p.classes)-1]
		delete(p.classByKey, c.key)
	}
}

// classKey also tells pools and GPU models apart, since most filters do, and whatever the mix does.
func classKey(key []byte, n *node) []byte {
	key = append(append(key, n.Pool...), 0)
	key = append(append(key, n.Attributes[schema.GPUModelAttribute]...), 0)
	if n.room.Sharing {
		key[len(key)-1] = 1
	}
	key = binary.AppendUvarint(key, uint64(n.passed))
	for _, quantities := range [][]schema.Quantity{n.Offered, n.room.Free, n.room.Pieces} {
		for _, quantity := range quantities {
			key = binary.AppendUvarint(key, uint64(quantity))
		}
	}
	return key
}
