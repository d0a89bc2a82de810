package calendar

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// assignment gives the windows their nodes.
type assignment struct {
	axes   vector.Axes
	booked map[schema.NodeName]Bookings
}

// assign first books the windows that take their nodes whole, and then the reservations of an amount where they
// are stored. Those that are to be renewed choose from what is left. At last, other nodes stand in for what is missing.
func (c *Calendar) assign(renewed []*Window) map[schema.NodeName]Bookings {
	a := assignment{c.axes, map[schema.NodeName]Bookings{}}
	var whole, sized []*Window
	for _, w := range c.Windows {
		w.Nodes, w.Fault, w.HasStandIns = nil, "", false
		if !w.IsOver && w.need == nil {
			whole = append(whole, w)
		} else if !w.IsOver && !slices.Contains(renewed, w) {
			sized = append(sized, w)
		}
	}
	for _, w := range whole {
		for _, m := range w.selected {
			a.book(m, Booking{Window: w})
		}
	}
	lacks := make([]vector.Vector, len(sized))
	for index, w := range sized {
		lacks[index] = a.bookStored(w)
	}
	for _, w := range renewed { // One that changes stays where it is, as far as it can.
		own := slices.DeleteFunc(slices.Clone(w.selected), func(m *machine.Machine) bool {
			_, isStored := w.storedOn(m)
			return !isStored
		})
		a.fill(w, w.selected, a.fill(w, own, w.need, false), false)
	}
	for index, w := range sized {
		w.Fault = a.describeLack(w, a.fill(w, w.selected, lacks[index], true))
		slices.Sort(w.Nodes)
	}
	for _, w := range whole {
		if w.IsReservation() {
			w.Fault = a.faultOfWhole(w)
		}
	}
	return a.booked
}

func (a assignment) book(m *machine.Machine, b Booking) {
	a.booked[m.Node.Name] = append(a.booked[m.Node.Name], b)
	b.Nodes = append(b.Nodes, m.Node.Name)
	b.HasStandIns = b.HasStandIns || b.IsStandIn
}

// bookStored returns what the reservation then lacks in service. A lost node stays booked, since it may return with its tasks.
func (a assignment) bookStored(w *Window) vector.Vector {
	lack := a.rounded(w.need)
	for _, m := range w.selected {
		stored, isStored := w.storedOn(m)
		isClosed := func(other Booking) bool { return other.need == nil && other.Overlaps(w) }
		if !isStored || m.Drain || m.Rivals != nil || !w.isUseful(m) || slices.ContainsFunc(a.booked[m.Node.Name], isClosed) {
			continue
		}
		booking, has := Booking{Window: w}, slices.Clone(m.Offered)
		if len(stored.Part) > 0 {
			booking.Part = a.axes.Vector(stored.Part)
			for axis := range has {
				has[axis] = min(has[axis], booking.Part[axis])
			}
			has[m.TypeAxis] = has[vector.GPU]
		}
		a.book(m, booking)
		if !m.Node.Lost {
			reduce(lack, has)
		}
	}
	return lack
}

func reduce(lack, by vector.Vector) {
	for axis, quantity := range by {
		lack[axis] = max(lack[axis]-quantity, 0)
	}
}

// fill books some need for a reservation on those of some nodes that are in service, from the last name
// down, and returns what is still lacking. CPU and memory come from the nodes with its GPUs and devices first.
func (a assignment) fill(w *Window, nodes []*machine.Machine, need vector.Vector, isStandIn bool) vector.Vector {
	lack := a.rounded(need)
	for _, first := range [...]vector.Axis{vector.GPU, vector.CPU} {
		for _, m := range slices.Backward(nodes) {
			if slices.Max(lack[first:]) == 0 {
				break
			}
			if !m.Node.Lost && !m.Drain && m.Rivals == nil && w.isUseful(m) {
				reduce(lack, a.take(w, m, lack, first, isStandIn))
			}
		}
	}
	return lack
}

// rounded returns a need in whole GPUs, whose total has at least those of its types.
func (a assignment) rounded(need vector.Vector) vector.Vector {
	need = slices.Clone(need)
	for axis := vector.GPU; axis < a.axes.FirstDevice(); axis++ {
		need[axis] = (need[axis] + schema.Whole - 1) / schema.Whole * schema.Whole
	}
	need[vector.GPU] = max(need[vector.GPU], a.typedGPUs(need))
	return need
}

func (a assignment) typedGPUs(need vector.Vector) (sum schema.Quantity) {
	for _, quantity := range need[vector.GPU+1 : a.axes.FirstDevice()] {
		sum += quantity
	}
	return sum
}

// take books as much of a lack as a node has left, if it has some from one axis on. GPUs come with their part of the node's CPU and memory.
func (a assignment) take(w *Window, m *machine.Machine, lack vector.Vector, first vector.Axis, isStandIn bool) vector.Vector {
	has := m.Offered
	left := a.axes.Untyped(has)
	for _, other := range a.booked[m.Node.Name] {
		if other.Window == w || other.Overlaps(w) && other.Part == nil {
			return nil
		}
		if other.Overlaps(w) {
			left.Add(other.Part, -1)
		}
	}
	part := a.axes.Zero()
	for axis := range part {
		part[axis] = max(min(lack[axis], left[axis]), 0)
	}
	if m.TypeAxis != vector.GPU {
		part[vector.GPU] = min(part[vector.GPU], lack[vector.GPU]-a.typedGPUs(lack)+lack[m.TypeAxis])
	}
	if slices.Max(part[first:]) == 0 {
		return nil
	}
	booking := Booking{Window: w, Part: part, IsStandIn: isStandIn}
	if gpus := part[vector.GPU] / schema.Whole; gpus > 0 {
		for _, axis := range [...]vector.Axis{vector.CPU, vector.Memory} {
			part[axis] = max(part[axis], min(has[axis]/(has[vector.GPU]/schema.Whole)*gpus, left[axis]))
		}
	}
	if part[vector.GPU] > 0 && part[vector.GPU] == has[vector.GPU] && slices.Equal(left, a.axes.Untyped(has)) {
		booking.Part = nil
	}
	a.book(m, booking)
	taken := slices.Clone(part)
	taken[m.TypeAxis] = part[vector.GPU]
	return taken
}

// describeLack names the most particular resource, and a window that is in the way.
func (a assignment) describeLack(w *Window, lack vector.Vector) string {
	for axis, quantity := range slices.Backward(lack) {
		if quantity > 0 {
			fault := fmt.Sprintf("it lacks %s on the nodes in service that its queues may use", words.Quantity(a.axes[axis], quantity))
			if rival := a.describeRival(w); rival != "" {
				fault += "; " + rival
			}
			return fault
		}
	}
	return ""
}

func (a assignment) describeRival(w *Window) string {
	for _, m := range w.selected {
		for _, other := range a.booked[m.Node.Name] {
			if other.Window != w && other.Overlaps(w) {
				return fmt.Sprintf("%s has node %s at the same time", other.Address, m.Node.Name)
			}
		}
	}
	return ""
}

func (a assignment) faultOfWhole(w *Window) string {
	if len(w.selected) == 0 {
		return "it has no node"
	}
	for _, m := range w.selected {
		switch name := m.Node.Name; {
		case m.Node.Lost:
			return fmt.Sprintf("node %s is lost", name)
		case m.Drain || m.Rivals != nil:
			return fmt.Sprintf("node %s takes no work", name)
		case !w.isUseful(m):
			return fmt.Sprintf("none of its queues may use node %s, for its partition or the type of its GPUs", name)
		}
	}
	return a.describeRival(w)
}
