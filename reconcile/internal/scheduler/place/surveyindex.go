package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/nodeset"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// surveyIndex is a partition's nodes as of one inventory, indexed so that a survey need not look at each.
type surveyIndex struct {
	nodes []*cluster.Node
	all   nodeset.Set
	// attributes is nil in a plain index, whose surveys do look at each node.
	attributes *nodeset.Attributes
	idle       *nodeset.Rooms
	exclusive  nodeset.Set
	unbarred   map[barsKey]nodeset.Set
}

// barsKey is all of a class that some bars depend on, if FailsRequire is not among them.
type barsKey struct {
	bars   policy.Bars
	filter filter.Key
}

func newPlainIndex(p *cluster.Partition) *surveyIndex {
	x := &surveyIndex{nodes: slices.Clone(p.Nodes), all: nodeset.Full(len(p.Nodes))}
	x.idle = x.rooms(func(n *cluster.Node) machine.Room { return n.FreeIdle })
	x.exclusive = x.where(x.all, func(n *cluster.Node) bool { return n.HasExclusiveGPU })
	return x
}

func (f *Finder) indexOf(p *cluster.Partition) *surveyIndex {
	if !f.isCaching() {
		return newPlainIndex(p)
	}
	versions := f.cluster.Versions
	return f.indexes.Get(p, versions.Inventory+versions.Availability, len(f.cluster.Partitions)+1, func() *surveyIndex {
		x, attributes := newPlainIndex(p), make([]schema.Attributes, len(p.Nodes))
		for position, n := range p.Nodes {
			attributes[position] = n.Attributes
		}
		x.attributes, x.unbarred = nodeset.NewAttributes(attributes), map[barsKey]nodeset.Set{}
		return x
	})
}

func (x *surveyIndex) isPlain() bool { return x.attributes == nil }

func (x *surveyIndex) rooms(roomOf func(*cluster.Node) machine.Room) *nodeset.Rooms {
	rooms := make([]machine.Room, len(x.nodes))
	for position, n := range x.nodes {
		rooms[position] = roomOf(n)
	}
	return nodeset.NewRooms(rooms)
}

func (x *surveyIndex) where(set nodeset.Set, test func(*cluster.Node) bool) nodeset.Set {
	return set.Where(func(position int) bool { return test(x.nodes[position]) })
}

// without returns the nodes of a set on which a class meets none of some bars.
func (x *surveyIndex) without(set nodeset.Set, class *cluster.Class, bars policy.Bars) nodeset.Set {
	lacks := func(bars policy.Bars) func(*cluster.Node) bool {
		return func(n *cluster.Node) bool { return policy.BarsOn(class, n, bars) == 0 }
	}
	if x.isPlain() {
		return x.where(set, lacks(bars))
	}
	key := barsKey{bars &^ policy.FailsRequire, class.Filter.Key.WithoutConditions()}
	if _, isKnown := x.unbarred[key]; !isKnown {
		x.unbarred[key] = x.where(x.all, lacks(key.bars))
	}
	set = set.And(x.unbarred[key])
	if bars&policy.FailsRequire != 0 {
		set = x.attributes.Meeting(set, class.Filter.Require...)
	}
	return set
}

// Surveyor surveys the nodes with the tasks that they have. It notes their free room once, so after the
// cluster has changed it goes on from what was free then.
type Surveyor struct {
	finder *Finder
	noted  map[*cluster.Partition]Survey
}

// NewSurveyor returns one that has noted nothing yet.
func (f *Finder) NewSurveyor() Surveyor { return Surveyor{f, map[*cluster.Partition]Survey{}} }

// Survey takes the nodes of a class's pool that take work.
func (s Surveyor) Survey(class *cluster.Class) Survey {
	v, isNoted := s.noted[class.Partition]
	if !isNoted {
		x := s.finder.indexOf(class.Partition)
		v = Survey{index: x, nodes: x.all, rooms: x.rooms(roomNow)}
		s.noted[class.Partition] = v
	}
	v.Class = class
	return v.Without(policy.OtherPool | policy.Absent | policy.Unavailable)
}

// roomNow leaves claims out of account.
func roomNow(n *cluster.Node) machine.Room {
	if load := &n.Loads[vector.Now]; n.Busy != load {
		return n.Room(load)
	}
	return n.Free
}
