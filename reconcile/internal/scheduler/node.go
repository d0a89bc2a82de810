package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/schema"
)

type node struct {
	*machine.Machine
	// slot numbers the nodes in the order of their arrival. It indexes caches, and sways nothing.
	slot int
	// inventory is the scheduler's count at the node's last change.
	inventory int
	partition *partition
	attempts  map[*attempt]struct{}
	load      machine.Load
	room      machine.Room
	class     *class
	// changed says that the node is in its partition's list of changed nodes.
	changed bool
}

func compareNodes(a, b *node) int { return cmp.Compare(a.Node.Name, b.Node.Name) }

// isPresent reports whether the node is part of the capacity, even if it takes no work right now.
func (n *node) isPresent() bool { return !n.Node.Lost && !n.Drain && n.Rivals == nil }

func (n *node) takesWork() bool { return n.isPresent() && n.Node.Unavailable == "" }

func (n *node) sortedAttempts() []*attempt {
	return slices.SortedFunc(maps.Keys(n.attempts), func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.job.ID, b.job.ID), cmp.Compare(a.index, b.index))
	})
}

// SetNode adds a valid node or replaces what is known of it. The attempts on a lost node end.
func (s *Scheduler) SetNode(now time.Time, record schema.Node) {
	n := s.indexNode(record)
	if !record.Lost {
		return
	}
	for _, a := range n.sortedAttempts() {
		s.end(now, a, schema.Exit{Kind: schema.ExitLost, Message: "node " + string(record.Name) + " was lost", At: now})
	}
}

// indexNode may move a node to another partition, so it charges the node's attempts anew.
func (s *Scheduler) indexNode(record schema.Node) *node {
	n := s.nodes[record.Name]
	if n == nil {
		n = &node{slot: len(s.nodes), attempts: make(map[*attempt]struct{})}
		s.nodes[record.Name] = n
	} else {
		for a := range n.attempts {
			s.charge(a, -1)
		}
		n.partition.declassify(n)
		n.countCapacity(-1)
		delete(n.partition.nodes, n)
	}
	s.inventory++
	n.Machine, n.inventory, n.changed = machine.New(record, s.layout, s.axes), s.inventory, false
	n.partition = s.partitionOf(n.Partition)
	n.partition.nodes[n] = struct{}{}
	n.countCapacity(1)
	for a := range n.attempts {
		a.grant = n.Grant(&a.task().Attempt.Allocation, a.job.Spec.Ports)
		s.charge(a, 1)
	}
	n.partition.classify(n)
	s.settled = false
	return n
}

func (n *node) countCapacity(times int) {
	if n.isPresent() {
		n.partition.capacity.Add(n.Offered, times)
	}
}

// AttemptsOn returns the attempts that hold room on a node, by job and task.
func (s *Scheduler) AttemptsOn(name schema.NodeName) []schema.AttemptID {
	var ids []schema.AttemptID
	if n := s.nodes[name]; n != nil {
		for _, a := range n.sortedAttempts() {
			ids = append(ids, a.id())
		}
	}
	return ids
}
