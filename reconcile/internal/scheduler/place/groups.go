package place

import (
	"encoding/binary"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/schema"
)

// group is the nodes of a partition that take work and have the same room, so that they are judged once.
type group struct {
	key  string
	list *groupList
	// index is its place in the list.
	index int
	// members are ordered by name.
	members []*cluster.Node
}

// listedGroup lets a scan rule most groups out without a look at their nodes.
type listedGroup struct {
	*group
	machine.Outline
}

// groupList is the groups of one partition, in no order.
type groupList struct {
	all   []listedGroup
	byKey map[string]*group
}

// groupIndex moves a node that has changed only when the groups are next asked for, which most placements never do.
type groupIndex struct {
	lists map[*cluster.Partition]*groupList
	// groupOf is indexed by the nodes' slots.
	groupOf  []*group
	seenAt   cluster.Revision
	removals int
}

// in returns a partition's groups, up to date.
func (x *groupIndex) in(c *cluster.Cluster, p *cluster.Partition) []listedGroup {
	if x.lists == nil || x.removals != c.Versions.Removals {
		*x = groupIndex{lists: map[*cluster.Partition]*groupList{}, removals: c.Versions.Removals}
		for _, each := range c.Partitions {
			x.lists[each] = &groupList{byKey: map[string]*group{}}
		}
	}
	// Oldest first is by name in a new cluster, which is the quickest order to insert in.
	for _, n := range slices.Backward(slices.Collect(c.ChangedSince(x.seenAt))) {
		x.regroup(n)
	}
	x.seenAt = c.Revision()
	return x.lists[p].all
}

func (x *groupIndex) regroup(n *cluster.Node) {
	if missing := n.Slot() + 1 - len(x.groupOf); missing > 0 {
		x.groupOf = append(x.groupOf, make([]*group, missing)...)
	}
	if old := x.groupOf[n.Slot()]; old != nil {
		old.remove(n)
		x.groupOf[n.Slot()] = nil
	}
	if n.TakesWork() {
		x.groupOf[n.Slot()] = x.lists[n.Partition].add(n)
	}
}

func (l *groupList) add(n *cluster.Node) *group {
	key := appendGroupKey(make([]byte, 0, 128), n)
	g := l.byKey[string(key)]
	if g == nil {
		g = &group{key: string(key), list: l, index: len(l.all)}
		l.all = append(l.all, listedGroup{g, n.Free.Outline()})
		l.byKey[g.key] = g
	}
	g.members = sorted.Insert(g.members, n, cluster.CompareNodes)
	return g
}

func (g *group) remove(n *cluster.Node) {
	g.members = sorted.Remove(g.members, n, cluster.CompareNodes)
	if len(g.members) > 0 {
		return
	}
	l := g.list
	last := l.all[len(l.all)-1]
	l.all[g.index] = last
	last.index = g.index
	l.all = l.all[:len(l.all)-1]
	delete(l.byKey, g.key)
}

// appendGroupKey also tells pools and GPU models apart, since most filters do, and whatever the mix does.
func appendGroupKey(key []byte, n *cluster.Node) []byte {
	key = append(append(key, n.Pool...), 0)
	key = append(append(key, n.Attributes[schema.GPUModelAttribute]...), 0)
	if n.Free.Sharing {
		key[len(key)-1] = 1
	}
	key = binary.AppendUvarint(key, uint64(n.MixFilters))
	key = binary.AppendUvarint(key, uint64(len(n.Free.Pieces)))
	for _, quantities := range [][]schema.Quantity{n.Offered, n.Free.Free, n.Free.Pieces} {
		for _, quantity := range quantities {
			key = binary.AppendUvarint(key, uint64(quantity))
		}
	}
	return n.Bookings.AppendKey(key)
}
