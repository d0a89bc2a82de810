package machine

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Suits reports whether a grant that was chosen earlier still gives a request all that it asks
// for, on a machine that may have changed since.
func (m *Machine) Suits(request *Request, grant *Grant) bool {
	given := m.axes.Zero()
	given[vector.CPU], given[vector.Memory] = grant.cpu, grant.memory
	var gpus []int
	for _, taken := range grant.devices {
		if m.Excluded[taken.position] != "" {
			return false
		}
		axis := slices.Index(m.axes, m.Node.Devices[taken.position].Type)
		given[axis] += taken.part * m.axes[axis].Unit() / schema.Whole
		if axis == vector.GPU && m.wanted(request, taken.position) {
			gpus = append(gpus, taken.position-m.firstGPU)
		} else if axis == vector.GPU {
			return false
		}
	}
	given[m.TypeAxis] = given[vector.GPU]
	for index, port := range request.Ports {
		if port.Number == 0 && !m.FreePorts.Covers(grant.ports[index]) || !m.FixedPorts.Covers(grant.ports[index]) {
			return false
		}
	}
	return slices.Equal(given, request.Need) && m.topology.Joined(gpus, request.GPULink) && (m.GPUPolicy.Sharing || !IsFraction(given))
}

// StillHas reports whether every device of an allocation is there, and has not stopped working.
func (m *Machine) StillHas(allocation *schema.Allocation) bool {
	wanted := len(allocation.GPUs)
	for _, ids := range allocation.Devices {
		wanted += len(ids)
	}
	found := m.Grant(allocation, nil).devices
	return len(found) == wanted && !slices.ContainsFunc(found, func(taken takenDevice) bool {
		device := m.Node.Devices[taken.position]
		return device.Lost && !device.Healthy
	})
}

// Forbids says what the configuration no longer allows a running task to have, or returns "".
// A device that has only gone bad is no matter of the configuration.
func (m *Machine) Forbids(grant *Grant) string {
	for _, taken := range grant.devices {
		device := m.Node.Devices[taken.position]
		switch ban := m.ban(device, slices.Index(m.axes, device.Type)); {
		case ban != "":
			return fmt.Sprintf("its %s %d is %s", device.Type, device.Index, ban)
		case taken.part < schema.Whole && !m.GPUPolicy.Sharing:
			return "the node's gpu_policy shares no GPU"
		}
	}
	for _, span := range grant.ports {
		if !m.FixedPorts.Covers(span) {
			return fmt.Sprintf("port %s is outside the node's range", span)
		}
	}
	return ""
}

// Taken returns how much of what the machine offers a load takes, counting every usable
// device that has a task.
func (m *Machine) Taken(load *Load, axis vector.Axis) (taken schema.Quantity) {
	switch axis {
	case vector.CPU:
		return load.cpu
	case vector.Memory:
		return load.memory
	}
	for _, position := range m.usable[axis] {
		if load.Device(position) > 0 {
			taken += m.axes[axis].Unit()
		}
	}
	return taken
}

// Fits reports whether a grant that suits its request can be added to a load.
func (m *Machine) Fits(grant *Grant, load *Load, busy schema.PortSet) bool {
	if grant.cpu > 0 && load.cpu+grant.cpu > m.Offered[vector.CPU] || grant.memory > 0 && load.memory+grant.memory > m.Offered[vector.Memory] {
		return false
	}
	for _, wanted := range grant.devices {
		if taken := load.Device(wanted.position); taken+wanted.part > schema.Whole || taken > 0 && m.isExclusive(wanted.position) {
			return false
		}
	}
	for axis, positions := range m.usable {
		touched, uses := schema.Quantity(0), false
		for _, position := range positions {
			if mine := grant.Uses(position); mine || load.Device(position) > 0 {
				touched, uses = touched+m.axes[axis].Unit(), uses || mine
			}
		}
		if uses && touched > m.Offered[axis] {
			return false
		}
	}
	for _, span := range grant.ports {
		overlaps := func(other schema.PortSpan) bool { return other.First <= span.Last && span.First <= other.Last }
		if slices.ContainsFunc(load.ports, overlaps) || slices.ContainsFunc(busy, overlaps) {
			return false
		}
	}
	return true
}

// Relieves reports whether taking a grant off a load brings a request that does not fit any closer.
func (m *Machine) Relieves(grant *Grant, request *Request, load *Load, room *Room) bool {
	usesWanted := func(axis vector.Axis) bool {
		return slices.ContainsFunc(m.usable[axis], func(position int) bool {
			return grant.Uses(position) && (axis != vector.GPU || room.Free[axis] < request.Need[axis] || m.wanted(request, position))
		})
	}
	for axis, need := range request.Need {
		switch {
		case need == 0:
		case axis == vector.CPU || axis == vector.Memory:
			if need > room.Free[axis] {
				return true
			}
		case usesWanted(axis) && m.chooseDevices(axis, request, load, room) == nil:
			return true
		}
	}
	return len(grant.ports) > 0 && len(m.choosePorts(request.Ports, load, nil)) < len(request.Ports)
}
