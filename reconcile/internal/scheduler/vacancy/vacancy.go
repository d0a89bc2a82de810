// Package vacancy counts for how many tasks of some size the nodes have room. A count is an upper
// bound: it goes by amounts alone, with CPU and memory rounded down. So requests that differ a little
// share one count, which follows only the nodes that change.
package vacancy

import (
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Index holds the counts of one cluster.
type Index struct {
	cluster *cluster.Cluster
	roomOn  func(*cluster.Node) *machine.Room
	byShape map[shapeKey]*tally
	bySize  map[sizeKey]*tally
	// items is about the size of the tallies, and removals the version of the cluster that they rest on.
	items, removals int
}

type shapeKey struct {
	shape  cluster.Shape
	barred calendar.Barred
}

type sizeKey struct {
	shapeKey
	cpu, memory schema.Quantity
	filter      filter.Key
}

type tally struct {
	need   vector.Vector
	barred calendar.Barred
	// onNode is indexed by the nodes' slots. It ends at the last node that has had room.
	onNode []int32
	total  int
	// seenAt is 0 until it has counted.
	seenAt cluster.Revision
}

// mostOnNode keeps a count finite where a task needs nothing.
const mostOnNode = math.MaxInt32

// New returns an index of the room that roomOn gives. That may change only together with the node's revision.
func New(c *cluster.Cluster, roomOn func(*cluster.Node) *machine.Room) *Index {
	return &Index{cluster: c, roomOn: roomOn}
}

// OfShape returns how many tasks fit in a class's pool if they need only its GPUs and devices, on the nodes that some windows leave.
func (x *Index) OfShape(class *cluster.Class, barred calendar.Barred) int {
	x.dropOutdated()
	key := shapeKey{class.Shape(), barred}
	t := x.byShape[key]
	if t == nil {
		t = x.newTally(class, barred, 0, 0)
		x.byShape[key] = t
	}
	return x.count(t, class, policy.PoolBars)
}

// OfSize also heeds the class's CPU and memory, and counts only the nodes that meet another class's conditions.
func (x *Index) OfSize(class, where *cluster.Class, barred calendar.Barred) int {
	x.dropOutdated()
	need := class.Need()
	key := sizeKey{shapeKey{class.Shape(), barred}, vector.RoundedDown(need[vector.CPU]), vector.RoundedDown(need[vector.Memory]), where.Filter.Key}
	t := x.bySize[key]
	if t == nil {
		t = x.newTally(class, barred, key.cpu, key.memory)
		x.bySize[key] = t
	}
	return x.count(t, where, policy.PoolBars|policy.FilterBars)
}

func (x *Index) dropOutdated() {
	c := x.cluster
	if x.byShape == nil || x.removals != c.Versions.Removals || x.items >= c.CacheItems() {
		x.byShape, x.bySize = map[shapeKey]*tally{}, map[sizeKey]*tally{}
		x.items, x.removals = 0, c.Versions.Removals
	}
}

func (x *Index) newTally(class *cluster.Class, barred calendar.Barred, cpu, memory schema.Quantity) *tally {
	t := &tally{need: slices.Clone(class.Need()), barred: barred}
	t.need[vector.CPU], t.need[vector.Memory] = cpu, memory
	x.items++
	return t
}

// count brings a tally up to date.
func (x *Index) count(t *tally, class *cluster.Class, bars policy.Bars) int {
	c := x.cluster
	if t.seenAt == 0 {
		for _, n := range class.Partition.Nodes {
			x.recount(t, n, class, bars)
		}
	} else {
		for n := range c.ChangedSince(t.seenAt) {
			x.recount(t, n, class, bars)
		}
	}
	t.seenAt = c.Revision()
	return t.total
}

func (x *Index) recount(t *tally, n *cluster.Node, class *cluster.Class, bars policy.Bars) {
	count, slot := 0, n.Slot()
	if n.Free.Fits(t.need) && policy.BarsOn(class, n, bars) == 0 && n.Bookings.Closing(t.barred) == nil {
		count = x.roomOn(n).Count(t.need, mostOnNode)
	}
	if missing := slot + 1 - len(t.onNode); missing > 0 {
		if count == 0 {
			return
		}
		t.onNode = append(t.onNode, make([]int32, missing)...)
		x.items += missing/16 + 1
	}
	t.total += count - int(t.onNode[slot])
	t.onNode[slot] = int32(count)
}
