// Package machine does the arithmetic of one node: what it offers, what its tasks take, and
// which devices and ports one more task would get.
package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/gpuset"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/layout"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Machine is a node under a configuration. It never changes. Its devices are numbered by
// their position in Node.Devices.
type Machine struct {
	Node schema.Node
	layout.Use
	// Installed is what it would offer if none of its devices had a fault.
	Offered, Installed vector.Vector
	// Excluded says, for each device, why it is not handed out, or is empty.
	Excluded []string
	// HasExclusiveGPU says that one of the GPUs that it hands out takes only one task, however small.
	HasExclusiveGPU bool

	// TypeAxis is the vector.Axes.OfType of its GPUs.
	TypeAxis vector.Axis

	axes        vector.Axes
	firstDevice vector.Axis
	// usable holds, for each axis, the devices that are not excluded.
	usable   [][]int
	firstGPU int
	topology gpuset.Topology
}

// New applies a configuration to a valid node.
func New(node schema.Node, pools *layout.Layout, axes vector.Axes) *Machine {
	m := &Machine{
		Node: node, Use: pools.Use(&node), Excluded: make([]string, len(node.Devices)),
		axes: axes, usable: make([][]int, len(axes)), topology: gpuset.Topology{Links: node.GPULinks},
	}
	m.TypeAxis, m.firstDevice = axes.OfType(m.GPUType), axes.FirstDevice()
	has, installed := axes.Vector(node.Resources), axes.Vector(node.Resources)
	for position, device := range node.Devices {
		axis := slices.Index(axes, device.Type)
		if m.Excluded[position] = m.exclusion(device, axis); m.Excluded[position] == "" {
			m.usable[axis] = append(m.usable[axis], position)
			has[axis] += device.Type.Unit()
			m.HasExclusiveGPU = m.HasExclusiveGPU || device.Exclusive
		}
		if m.ban(device, axis) == "" {
			installed[axis] += device.Type.Unit()
		}
		if axis == vector.GPU {
			m.firstGPU = position - len(m.topology.NUMANodes)
			numaNode := -1
			if device.NUMANode != nil {
				numaNode = *device.NUMANode
			}
			m.topology.NUMANodes = append(m.topology.NUMANodes, numaNode)
		}
	}
	m.Offered, m.Installed = m.offerOf(has), m.offerOf(installed)
	return m
}

// offerOf applies the node's limit and reserved to what it has.
func (m *Machine) offerOf(has vector.Vector) vector.Vector {
	offer := m.axes.Zero()
	for axis, resource := range m.axes {
		offer[axis] = m.Offer(resource, has[axis])
	}
	offer[vector.GPU] -= offer[vector.GPU] % schema.Whole
	offer[m.TypeAxis] = offer[vector.GPU]
	return offer
}

// isTyped reports whether an axis only counts again the GPUs of one type.
func (m *Machine) isTyped(axis vector.Axis) bool { return vector.GPU < axis && axis < m.firstDevice }

func (m *Machine) exclusion(device schema.Device, axis vector.Axis) string {
	return cmp.Or(m.Fault(device), m.ban(device, axis))
}

// Fault says what is wrong with a device, as the node's gpu_policy judges it, or returns "".
func (m *Machine) Fault(device schema.Device) string {
	policy := &m.GPUPolicy
	xid := slices.IndexFunc(device.Xids, func(xid int) bool { return !slices.Contains(policy.IgnoreXids, xid) })
	switch ownerless := m.Node.OwnerlessMemory[device.ID]; {
	case !device.Healthy:
		return cmp.Or(device.Reason, "not healthy")
	case device.ECCErrors && policy.ExcludeECCErrors:
		return "uncorrected ECC errors"
	case xid >= 0:
		return "Xid " + strconv.Itoa(device.Xids[xid])
	case device.Type == schema.GPU && policy.ExcludeOwnerless && ownerless > policy.OwnerlessMemory:
		return fmt.Sprintf("%s of its memory is in use, though no task has it", schema.Memory.Format(ownerless))
	default:
		return ""
	}
}

// ban says why the configuration does not hand a device out, or returns "".
func (m *Machine) ban(device schema.Device, axis vector.Axis) string {
	switch allowed := m.GPUPolicy.Allowed; {
	case axis < 0:
		return "not of a declared device_type"
	case axis == vector.GPU && allowed != nil &&
		!slices.Contains(allowed, schema.GPURef(device.ID)) && !slices.Contains(allowed, schema.GPURef(strconv.Itoa(device.Index))):
		return "not allowed by the node's gpu_policy"
	default:
		return ""
	}
}

func (m *Machine) isExclusive(position int) bool {
	return m.HasExclusiveGPU && m.Node.Devices[position].Exclusive
}

// Position returns where a device is in Node.Devices, or -1 if the node no longer has it.
func (m *Machine) Position(kind schema.Resource, id schema.DeviceID) int {
	return slices.IndexFunc(m.Node.Devices, func(device schema.Device) bool { return device.ID == id && device.Type == kind })
}
