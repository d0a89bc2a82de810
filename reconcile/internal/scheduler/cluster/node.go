package cluster

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Node is a machine, with what runs on it and what is reserved there.
type Node struct {
	*machine.Machine
	Partition *Partition
	// Attempts are in the order of CompareAttempts.
	Attempts []*Attempt
	// Claims and Holds are in no order.
	Claims, Holds []*Reservation
	// Loads has one for each vector.Moment.
	Loads [2]machine.Load
	// Busy is what a task that starts now must fit beside: the loads of both moments.
	Busy *machine.Load
	// Free is the room that Busy leaves, FreeLater what the later load leaves, and FreeIdle what no load does.
	Free, FreeLater, FreeIdle machine.Room
	// Bookings is what windows have of it.
	Bookings calendar.Bookings
	// Failures is its part of the cluster's log.
	Failures *failures.Node
	// MixFilters is the filters of the mix that the node passes.
	MixFilters packing.Filters
	// Revision is that of the node's last change.
	Revision Revision

	// tried holds the tasks that trials have added. It is kept only with Bookings.
	tried []*Occupant
	card  card
	stamp filter.Stamp
	// changedAt is the last change to its record.
	changedAt Mark
	// older and newer link the change log.
	older, newer *Node
}

// CompareNodes orders nodes by name.
func CompareNodes(a, b *Node) int { return cmp.Compare(a.Node.Name, b.Node.Name) }

// Name returns the node's name.
func (n *Node) Name() schema.NodeName { return n.Node.Name }

// Slot numbers the nodes in the order of their arrival. It indexes caches, and must sway nothing.
func (n *Node) Slot() int { return n.stamp.Slot }

// IsPresent reports whether the node is part of the capacity, even if it takes no work right now.
func (n *Node) IsPresent() bool { return !n.Node.Lost && !n.Drain && n.Rivals == nil }

// TakesWork reports whether the node takes any new task.
func (n *Node) TakesWork() bool { return n.IsPresent() && n.Node.Unavailable == "" }

// ForeignPorts returns the ports that stay busy whichever of the node's tasks end.
func (n *Node) ForeignPorts() schema.PortSet { return n.Strangers(&n.Loads[vector.Now]) }

// SetNode adds a valid node or replaces what is known of it, but for its failures and bookings. It returns nil if only its silence has changed.
func (c *Cluster) SetNode(now time.Time, record schema.Node) *Node {
	known := c.Nodes[record.Name]
	if known == nil {
		defer c.followCards()
		return c.indexNode(record)
	}
	record.Failures, record.Booked = known.Failures.Records(), known.Node.Booked
	if differsOnlyInSilence(known.Record(), record) {
		c.SetSilent(known, record.Silent)
		return nil
	}
	stints := presentStints(now, known)
	c.indexNode(record)
	c.journal.recordStints(known, stints)
	c.followCards()
	return known
}

func differsOnlyInSilence(a, b schema.Node) bool {
	a.Silent = !a.Silent
	return a.Silent == b.Silent && reflect.DeepEqual(a, b)
}

// SetSilent calls for no pass, since silence bears on nothing but timers.
func (c *Cluster) SetSilent(n *Node, isSilent bool) {
	n.Machine = new(*n.Machine) // Another goroutine may be reading the old one.
	n.Node.Silent = isSilent
	n.changedAt = c.nextMark()
	for _, a := range n.Attempts {
		c.queueTimeLimit(a)
	}
}

// RemoveNode forgets a node that is lost and has no attempt.
func (c *Cluster) RemoveNode(n *Node) {
	for _, r := range slices.Concat(n.Claims, n.Holds) {
		c.Release(r)
	}
	c.countNode(n, false)
	c.isSettled = false
	n.Partition.Nodes = sorted.Remove(n.Partition.Nodes, n, CompareNodes)
	c.Failures.RemoveNode(n.Failures)
	delete(c.Nodes, n.Name())
	c.changes.remove(n)
	c.Calendar.RemoveNode(n.Machine)
	c.Versions.Inventory++
	c.Versions.Removals++
	c.cards.replace(n.card, card{})
	c.followCards()
}

// indexNode may move a node to another partition, so it counts all that is on the node anew.
func (c *Cluster) indexNode(record schema.Node) *Node {
	n := c.Nodes[record.Name]
	if n == nil {
		n = &Node{stamp: filter.Stamp{Slot: c.slots}, Failures: c.Failures.AddNode(record.Name)}
		c.Nodes[record.Name] = n
		c.slots++
	} else {
		c.countNode(n, false)
		n.Partition.Nodes = sorted.Remove(n.Partition.Nodes, n, CompareNodes)
	}
	c.Failures.Load(n.Failures, record.Failures)
	record.Failures = nil
	c.setMachine(n, machine.New(record, c.layout, c.Axes))
	c.setCard(n)
	if !c.isLoading {
		n.changedAt = c.nextMark()
	}
	n.Partition.Nodes = sorted.Insert(n.Partition.Nodes, n, CompareNodes)
	for _, a := range n.Attempts {
		a.Spot = a.TaskRole().storedSpot(n, &a.Record().Allocation)
		c.queueTimeLimit(a)
	}
	for _, r := range slices.Concat(n.Claims, n.Holds) {
		for index, task := range r.Tasks {
			if task.Node == n {
				task.Spot = task.TaskRole().storedSpot(n, &r.allocations[index])
			}
		}
	}
	c.countNode(n, true)
	c.measure(n)
	c.isSettled = false
	return n
}

func (c *Cluster) setMachine(n *Node, next *machine.Machine) {
	if n.Machine == nil || !lastinglyEqual(n.Machine, next) {
		c.NoteInput()
		c.Calendar.SetNode(next)
		c.Versions.Inventory++
		if c.CacheLimit != NoCaches {
			n.stamp.Version = c.Versions.Inventory
		}
	} else if n.Node.Unavailable != next.Node.Unavailable {
		c.Versions.Availability++
	}
	n.Machine = next
	n.Partition = c.PartitionOf(next.Partition)
	n.FreeIdle = n.Room(new(machine.Load))
	n.MixFilters = c.Mix.PassedBy(next)
}

// lastinglyEqual ignores what comes and goes with the node's tasks and its agent.
func lastinglyEqual(a, b *machine.Machine) bool {
	record := a.Node
	record.BusyPorts, record.Unavailable, record.Silent = b.Node.BusyPorts, b.Node.Unavailable, b.Node.Silent
	record.OwnerlessMemory, record.Providers, record.Images = b.Node.OwnerlessMemory, b.Node.Providers, b.Node.Images
	return reflect.DeepEqual(record, b.Node) && slices.EqualFunc(a.Excluded, b.Excluded, func(x, y string) bool { return (x == "") == (y == "") })
}

// countNode makes a node's capacity, attempts and claims count, or makes them stop counting.
func (c *Cluster) countNode(n *Node, counts bool) {
	times := vector.Always.Counted(counts)[vector.Now]
	n.Partition.installed.Add(n.Installed, times)
	if n.IsPresent() {
		n.Partition.Capacity.Add(n.Offered, times)
	}
	for _, a := range n.Attempts {
		c.countAttempt(a, counts)
	}
	for _, claim := range n.Claims {
		for _, task := range claim.Tasks {
			if task.Node == n {
				c.count(task, vector.OnlyLater.Counted(counts))
			}
		}
	}
}

// measure works out a node's free room. It must follow every change to its tasks or reservations.
func (c *Cluster) measure(n *Node) {
	if c.isLoading {
		return
	}
	now, later := &n.Loads[vector.Now], &n.Loads[vector.Later]
	n.Busy = now
	if len(n.Claims) > 0 {
		n.Busy = now.Clone()
		n.Busy.Widen(later)
	}
	n.Free = n.Room(n.Busy)
	n.FreeLater = n.Free
	if len(n.Claims) > 0 || !now.IsLike(later) {
		n.FreeLater = n.Room(later)
	}
	c.changes.add(n)
}
