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

// assign first books the windows that take their nodes whole. Then each reservation of an amount takes what
// is left, from the last name down, as if no node or device had failed. So a failure moves no booking, and
// evicts no one. At last, other nodes stand in for what has failed.
func (c *Calendar) assign() map[schema.NodeName]Bookings {
	a := assignment{c.axes, map[schema.NodeName]Bookings{}}
	var sized []*Window
	for _, w := range c.Windows {
		w.Nodes, w.Fault, w.HasStandIns = nil, "", false
		if w.need != nil {
			sized = append(sized, w)
			continue
		}
		for _, m := range w.selected {
			a.book(m, Booking{Window: w})
		}
	}
	lacks := make([]vector.Vector, len(sized))
	for index, w := range sized {
		lacks[index] = a.fill(w, w.need, false)
	}
	for index, w := range sized {
		w.Fault = a.describeLack(a.fill(w, lacks[index], true))
		slices.Sort(w.Nodes)
	}
	for _, w := range c.Windows {
		if w.IsReservation() && w.need == nil {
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

// fill books some need for a reservation, and returns what of it the nodes do not have in service.
// CPU and memory come from the nodes with its GPUs and devices first.
func (a assignment) fill(w *Window, need vector.Vector, isStandIn bool) vector.Vector {
	lack := a.rounded(need)
	missing := slices.Clone(lack)
	for _, first := range [...]vector.Axis{vector.GPU, vector.CPU} {
		for _, m := range slices.Backward(w.selected) {
			if slices.Max(lack[first:]) == 0 {
				break
			}
			if m.Drain || m.Rivals != nil || !w.partitions[m.Partition] || isStandIn && m.Node.Lost {
				continue
			}
			taken := a.take(w, m, lack, first, isStandIn)
			for axis, quantity := range taken {
				lack[axis] = max(lack[axis]-quantity, 0)
				if !m.Node.Lost {
					missing[axis] = max(missing[axis]-min(quantity, m.Offered[axis]), 0)
				}
			}
		}
	}
	return missing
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
	has := m.Installed
	if isStandIn {
		has = m.Offered
	}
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

// describeLack names the most particular resource.
func (a assignment) describeLack(lack vector.Vector) string {
	for axis, quantity := range slices.Backward(lack) {
		if quantity > 0 {
			return fmt.Sprintf("it lacks %s on the nodes in service that its queues may use, and that no other window has then", words.Quantity(a.axes[axis], quantity))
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
		case !w.partitions[m.Partition]:
			return fmt.Sprintf("none of its queues has a partition block for pool %s, which node %s is in", m.Partition, name)
		}
		for _, other := range a.booked[m.Node.Name] {
			if other.Window != w && other.Overlaps(w) {
				return fmt.Sprintf("%s has node %s at the same time", other.Address, m.Node.Name)
			}
		}
	}
	return ""
}
