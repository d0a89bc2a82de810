package calendar

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Window is a maintenance or a reservation.
type Window struct {
	Address    schema.Address
	Start, End time.Time
	// HasBegun, IsOver and the rest of these are as of the calendar's last Update. Nodes are by name.
	HasBegun, IsOver bool
	Nodes            []schema.NodeName
	// Fault says why the nodes do not keep a reservation, or is empty.
	Fault       string
	HasStandIns bool

	// index is its place in the calendar.
	index int
	hosts []func(schema.NodeName) bool
	match *schema.Condition
	// selected holds the nodes that hosts or match names, by name.
	selected []*machine.Machine
	// queues are those that a reservation is for, with all below them. mayUse says what each may use.
	queues map[schema.QueueName]bool
	mayUse Access
	// need is nil for a window that takes its nodes whole.
	need vector.Vector
}

func newWindow(address schema.Address, declared schema.Window) *Window {
	w := &Window{Address: address, Start: declared.Start.Time(), End: declared.End.Time(), match: declared.Match}
	for _, pattern := range declared.Hosts {
		matches, _ := pattern.Matcher() // The configuration is valid.
		w.hosts = append(w.hosts, matches)
	}
	return w
}

// reserve makes the window a reservation.
func (w *Window) reserve(spec *schema.Spec, axes vector.Axes, declared schema.Booking, mayUse Access) {
	w.queues, w.mayUse = map[schema.QueueName]bool{}, mayUse
	isListed := func(name schema.QueueName) bool { return slices.Contains(declared.Queues, name) }
	for queue := range spec.EffectiveQueues() {
		if slices.ContainsFunc(spec.Lineage(queue), isListed) {
			w.queues[queue] = true
		}
	}
	if len(declared.Resources) > 0 {
		w.need = axes.Vector(declared.Resources)
	}
}

func (w *Window) selects(m *machine.Machine) bool {
	isNamed := slices.ContainsFunc(w.hosts, func(matches func(schema.NodeName) bool) bool { return matches(m.Node.Name) })
	return isNamed || w.match != nil && w.match.Holds(m.Attributes) || w.hosts == nil && w.match == nil
}

// isUseful reports whether one of a reservation's queues may use a node.
func (w *Window) isUseful(m *machine.Machine) bool {
	for queue := range w.queues {
		if w.mayUse(queue, m.Partition, m.GPUType) {
			return true
		}
	}
	return false
}

// storedOn returns what an apply has given a reservation of a node.
func (w *Window) storedOn(m *machine.Machine) (schema.NodeBooking, bool) {
	for _, stored := range m.Node.Booked {
		if string(stored.Reservation) == w.Address.Name {
			return stored, true
		}
	}
	return schema.NodeBooking{}, false
}

// IsReservation is false for maintenance.
func (w *Window) IsReservation() bool { return w.queues != nil }

// Admits reports whether a queue's tasks may run in the window.
func (w *Window) Admits(queue schema.QueueName) bool { return w.queues[queue] }

func (w *Window) welcomes(queue schema.QueueName) bool {
	return w.HasBegun && !w.IsOver && w.Admits(queue)
}

// Overlaps reports whether two windows have some time in common.
func (w *Window) Overlaps(other *Window) bool {
	return w.Start.Before(other.End) && other.Start.Before(w.End)
}

// Booking is what one window has of one node.
type Booking struct {
	*Window
	// Part is nil for the whole node. It has no typed axes.
	Part vector.Vector
	// IsStandIn marks a node that makes up for one that is lost, drained or gone, or for a failed device. It keeps new tasks
	// off, but evicts none, since no plan has named them.
	IsStandIn bool
}

// Equal reports whether both are the same of one window.
func (b Booking) Equal(other Booking) bool {
	return b.Window == other.Window && b.IsStandIn == other.IsStandIn && slices.Equal(b.Part, other.Part)
}

// Bookings are those of one node that are not over, by their starts.
type Bookings []Booking

// Closing returns the first of some windows that has the whole node, or nil.
func (all Bookings) Closing(barred Barred) *Window {
	for _, b := range all {
		if b.Part == nil && barred.Includes(b.Window) {
			return b.Window
		}
	}
	return nil
}

// Welcome reports whether a reservation for a queue is under way on the node.
func (all Bookings) Welcome(queue schema.QueueName) bool {
	return slices.ContainsFunc(all, func(b Booking) bool { return b.welcomes(queue) })
}

// AppendKey appends what is equal for nodes on which Closing and Welcome say the same.
func (all Bookings) AppendKey(key []byte) []byte {
	for _, b := range all {
		key = append(key, byte(b.index), byte(min(len(b.Part), 1)))
	}
	return key
}
