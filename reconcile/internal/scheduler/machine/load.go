package machine

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Load is what some tasks take of one machine. The zero value is an idle machine.
type Load struct {
	cpu, memory schema.Quantity
	// devices holds the thousandths taken of each device. It may be shorter than Node.Devices.
	devices []schema.Quantity
	ports   []schema.PortSpan
}

// Add puts a task on the load.
func (l *Load) Add(grant *Grant) {
	l.count(grant, 1)
	l.ports = append(l.ports, grant.ports...)
}

// Remove takes a task off the load.
func (l *Load) Remove(grant *Grant) {
	l.count(grant, -1)
	for _, span := range grant.ports {
		index := slices.Index(l.ports, span)
		l.ports = slices.Delete(l.ports, index, index+1)
	}
}

func (l *Load) count(grant *Grant, sign schema.Quantity) {
	l.cpu += sign * grant.cpu
	l.memory += sign * grant.memory
	for _, taken := range grant.devices {
		l.reach(taken.position + 1)
		l.devices[taken.position] += sign * taken.part
	}
}

func (l *Load) reach(length int) {
	if missing := length - len(l.devices); missing > 0 {
		l.devices = append(l.devices, make([]schema.Quantity, missing)...)
	}
}

// Clone returns a load that can change on its own.
func (l *Load) Clone() *Load {
	return &Load{cpu: l.cpu, memory: l.memory, devices: slices.Clone(l.devices), ports: slices.Clone(l.ports)}
}

// IsLike reports whether two loads leave the same Room.
func (l *Load) IsLike(other *Load) bool {
	return l.cpu == other.cpu && l.memory == other.memory && slices.Equal(l.devices, other.devices)
}

// Widen makes the load take whatever other takes too, as if the two never ran at the same time.
func (l *Load) Widen(other *Load) {
	l.cpu, l.memory = max(l.cpu, other.cpu), max(l.memory, other.memory)
	l.reach(len(other.devices))
	for position, taken := range other.devices {
		l.devices[position] = max(l.devices[position], taken)
	}
	l.ports = append(l.ports, other.ports...)
}

// Strangers returns the busy ports that are not the load's own.
func (m *Machine) Strangers(load *Load) schema.PortSet {
	if len(load.ports) == 0 || len(m.Node.BusyPorts) == 0 {
		return m.Node.BusyPorts
	}
	return m.Node.BusyPorts.Without(schema.NewPortSet(load.ports...))
}

// Device returns the thousandths taken of the device at a position.
func (l *Load) Device(position int) schema.Quantity {
	if position >= len(l.devices) {
		return 0
	}
	return l.devices[position]
}

// Room is what a load leaves free, without saying which devices and ports.
type Room struct {
	// Free counts whole devices and GPUs only. On a typed axis, it also counts the Pieces.
	Free vector.Vector
	// Pieces is what is free of each GPU that fractions share, smallest first.
	Pieces []schema.Quantity
	// Sharing says whether fractions are placed here.
	Sharing bool
}

// Room returns what a load leaves free. A limit on GPUs counts every GPU that has a task.
func (m *Machine) Room(load *Load) Room {
	room := Room{Free: slices.Clone(m.Offered), Sharing: m.GPUPolicy.Sharing}
	room.Free[vector.CPU] -= load.cpu
	room.Free[vector.Memory] -= load.memory
	for axis, positions := range m.usable {
		for _, position := range positions {
			taken := load.Device(position)
			if taken > 0 {
				room.Free[axis] -= m.axes[axis].Unit()
			}
			if 0 < taken && taken < schema.Whole && room.Sharing && !m.isExclusive(position) {
				room.Pieces = append(room.Pieces, schema.Whole-taken)
			}
		}
	}
	if room.Free[vector.GPU] < 0 {
		room.Pieces = nil
	}
	for axis, free := range room.Free {
		room.Free[axis] = max(free, 0)
	}
	if m.TypeAxis != vector.GPU {
		room.Free[m.TypeAxis] = room.Total(vector.GPU)
	}
	slices.SortFunc(room.Pieces, cmp.Compare)
	return room
}

// Unshared returns what fractions leave over of the GPUs that no other task may join them on.
// It is no part of the Room, and comes free when they go.
func (m *Machine) Unshared(load *Load) (left schema.Quantity) {
	if m.GPUPolicy.Sharing && !m.HasExclusiveGPU {
		return 0
	}
	for _, position := range m.usable[vector.GPU] {
		if taken := load.Device(position); taken > 0 && (!m.GPUPolicy.Sharing || m.isExclusive(position)) {
			left += schema.Whole - taken
		}
	}
	return left
}

// IsFraction reports whether a need is for a part of one GPU.
func IsFraction(need vector.Vector) bool { return need[vector.GPU]%schema.Whole != 0 }

// Fits reports whether the room has space for one task. It is Count above 0, without dividing.
func (r *Room) Fits(need vector.Vector) bool {
	for axis, quantity := range need {
		if quantity > r.Free[axis] && (axis != vector.GPU || len(r.Pieces) == 0 || quantity > r.Pieces[len(r.Pieces)-1]) {
			return false
		}
	}
	return r.Sharing || !IsFraction(need)
}

// Outline is the most CPU, memory and GPU that one task could have in a room.
type Outline [3]schema.Quantity

// Outline returns that of the room.
func (r *Room) Outline() Outline {
	outline := Outline(r.Free)
	if last := len(r.Pieces) - 1; last >= 0 {
		outline[vector.GPU] = max(outline[vector.GPU], r.Pieces[last])
	}
	return outline
}

// MayFit is true whenever the need Fits the room.
func (o *Outline) MayFit(need vector.Vector) bool {
	return need[vector.GPU] <= o[vector.GPU] && need[vector.CPU] <= o[vector.CPU] && need[vector.Memory] <= o[vector.Memory]
}

// Count returns for how many tasks the room has space, up to most. For fractions that is an
// upper bound, since it takes every idle GPU for one that can be shared.
func (r *Room) Count(need vector.Vector, most int) int {
	count := schema.Quantity(most)
	for axis, quantity := range need {
		switch {
		case quantity == 0:
		case axis != vector.GPU || !IsFraction(need):
			count = min(count, r.Free[axis]/quantity)
		case !r.Sharing:
			return 0
		default:
			fractions := r.Free[axis] / schema.Whole * (schema.Whole / quantity)
			for _, piece := range r.Pieces {
				fractions += piece / quantity
			}
			count = min(count, fractions)
		}
	}
	return int(count)
}

// Total returns what is free of a resource, pieces of GPUs included.
func (r *Room) Total(axis vector.Axis) schema.Quantity {
	total := r.Free[axis]
	if axis == vector.GPU {
		for _, piece := range r.Pieces {
			total += piece
		}
	}
	return total
}
