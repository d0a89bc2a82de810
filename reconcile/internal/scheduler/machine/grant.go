package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Request is what one task asks of a machine.
type Request struct {
	Need       vector.Vector
	GPUIndexes []int
	GPULink    schema.GPULink
	// Ports are in the order of PortOrder.
	Ports []NamedPort
	// Packing says whether a fraction takes the fullest GPU that fits or the emptiest.
	Packing schema.Packing
}

// NamedPort is one of a task's port blocks. The one with no name is a gang's master port.
type NamedPort struct {
	Name schema.PortName
	schema.PortRequest
}

// PortOrder lists ports in the order in which they are chosen: fixed ones, then the largest blocks.
func PortOrder(ports map[schema.PortName]schema.PortRequest) []NamedPort {
	if len(ports) == 0 {
		return nil
	}
	var ordered []NamedPort
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		ordered = append(ordered, NamedPort{name, schema.PortRequest{Number: ports[name].Number, Count: ports[name].Count}})
	}
	slices.SortStableFunc(ordered, func(a, b NamedPort) int {
		return cmp.Or(cmp.Compare(b.Number, a.Number), cmp.Compare(b.Count, a.Count))
	})
	return ordered
}

// WithMasterPort returns the request of a gang's first task.
func (r Request) WithMasterPort() *Request {
	r.Ports = append(slices.Clip(r.Ports), NamedPort{PortRequest: schema.PortRequest{Count: 1}})
	return &r
}

// Key is equal for requests that differ at most in their Need, under one configuration.
func (r *Request) Key() string {
	if len(r.GPUIndexes)+len(r.Ports) == 0 {
		return string(r.GPULink)
	}
	return fmt.Sprint(r.GPULink, r.GPUIndexes, r.Ports)
}

// IsPlain reports whether a Room alone tells if the request fits.
func (r *Request) IsPlain() bool {
	return len(r.Ports) == 0 && len(r.GPUIndexes) == 0 && (r.GPULink == schema.AnyLink || r.Need[vector.GPU] <= schema.Whole)
}

// Grant is the room of one task, in one Machine's numbering.
type Grant struct {
	cpu, memory schema.Quantity
	devices     []takenDevice
	// ports are in the order of its request's.
	ports []schema.PortSpan
}

type takenDevice struct {
	position int
	part     schema.Quantity
}

// Choose returns the devices and ports for a request that the load's Room holds, or nil if
// there are none. Busy are the ports that other programs hold.
func (m *Machine) Choose(request *Request, load *Load, room *Room, busy schema.PortSet) *Grant {
	grant := &Grant{cpu: request.Need[vector.CPU], memory: request.Need[vector.Memory]}
	if grant.ports = m.choosePorts(request.Ports, load, busy); len(grant.ports) < len(request.Ports) {
		return nil
	}
	for axis := vector.GPU; axis < len(request.Need); axis++ {
		if request.Need[axis] == 0 || m.isTyped(axis) {
			continue
		}
		positions, part := m.chooseDevices(axis, request, load, room), schema.Whole
		if positions == nil {
			return nil
		}
		if axis == vector.GPU {
			part = min(part, request.Need[axis])
		}
		for _, position := range positions {
			grant.devices = append(grant.devices, takenDevice{position, part})
		}
	}
	return grant
}

func (m *Machine) chooseDevices(axis vector.Axis, request *Request, load *Load, room *Room) []int {
	switch need := request.Need[axis]; {
	case axis == vector.GPU && IsFraction(request.Need):
		return m.chooseSharedGPU(request, load, room)
	case need > room.Free[axis]:
		return nil
	case axis == vector.GPU:
		return m.chooseGPUs(request, m.idle(axis, load), int(need/schema.Whole))
	default:
		return m.chooseTogether(m.idle(axis, load), int(need))
	}
}

// chooseTogether takes devices from the smallest group that has enough, and else from the
// largest groups first. Where a provider names no group, a NUMA node is one.
func (m *Machine) chooseTogether(idle []int, count int) []int {
	var names []string
	var groups [][]int
	for _, position := range idle {
		device := m.Node.Devices[position]
		name := device.Group
		if name == "" && device.NUMANode != nil {
			name = fmt.Sprint("\x00", *device.NUMANode)
		}
		if !slices.Contains(names, name) {
			names, groups = append(names, name), append(groups, nil)
		}
		groups[slices.Index(names, name)] = append(groups[slices.Index(names, name)], position)
	}
	slices.SortStableFunc(groups, func(a, b []int) int {
		if len(a) >= count && len(b) >= count {
			return len(a) - len(b)
		}
		return len(b) - len(a)
	})
	return slices.Sorted(slices.Values(slices.Concat(groups...)[:count]))
}

func (m *Machine) idle(axis vector.Axis, load *Load) []int {
	return slices.DeleteFunc(slices.Clone(m.usable[axis]), func(position int) bool { return load.Device(position) > 0 })
}

func (m *Machine) wanted(request *Request, position int) bool {
	return len(request.GPUIndexes) == 0 || slices.Contains(request.GPUIndexes, m.Node.Devices[position].Index)
}

func (m *Machine) chooseGPUs(request *Request, idle []int, count int) []int {
	var free []int
	for _, position := range idle {
		if m.wanted(request, position) {
			free = append(free, position-m.firstGPU)
		}
	}
	chosen := m.topology.Choose(free, count, m.GPUPolicy.Selection, request.GPULink)
	for index := range chosen {
		chosen[index] += m.firstGPU
	}
	return chosen
}

func (m *Machine) chooseSharedGPU(request *Request, load *Load, room *Room) []int {
	spread := request.Packing == schema.SpreadNodes
	var shared []int
	for _, position := range m.usable[vector.GPU] {
		taken := load.Device(position)
		if taken == 0 || len(room.Pieces) == 0 || m.isExclusive(position) || taken+request.Need[vector.GPU] > schema.Whole || !m.wanted(request, position) {
			continue
		}
		if shared == nil || !spread && taken > load.Device(shared[0]) || spread && taken < load.Device(shared[0]) {
			shared = []int{position}
		}
	}
	if room.Free[vector.GPU] > 0 && (shared == nil || spread) {
		if fresh := m.chooseFreshGPU(request, load); fresh != nil {
			return fresh
		}
	}
	return shared
}

// chooseFreshGPU gives a fraction an idle GPU, and if possible one that others can then share.
func (m *Machine) chooseFreshGPU(request *Request, load *Load) []int {
	idle := m.idle(vector.GPU, load)
	if slices.ContainsFunc(idle, func(position int) bool { return !m.isExclusive(position) && m.wanted(request, position) }) {
		idle = slices.DeleteFunc(idle, m.isExclusive)
	}
	return m.chooseGPUs(request, idle, 1)
}

// choosePorts returns a span for each port, and fewer if one cannot be had.
func (m *Machine) choosePorts(ports []NamedPort, load *Load, busy schema.PortSet) []schema.PortSpan {
	var spans []schema.PortSpan
	for _, port := range ports {
		taken := schema.NewPortSet(slices.Concat(load.ports, busy, spans)...)
		first, extra := port.Number, schema.Port(port.Count-1)
		if first == 0 {
			free := m.FreePorts.Without(taken)
			index := slices.IndexFunc(free, func(span schema.PortSpan) bool { return span.Last-span.First >= extra })
			if index < 0 {
				break
			}
			first = free[index].First
		} else if !m.FixedPorts.Without(taken).Covers(schema.PortSpan{First: first, Last: first + extra}) {
			break
		}
		spans = append(spans, schema.PortSpan{First: first, Last: first + extra})
	}
	return spans
}

// WithMasterPort returns a grant with one more free port, or nil if there is none.
func (m *Machine) WithMasterPort(grant *Grant, load *Load, busy schema.PortSet) *Grant {
	port := m.choosePorts(Request{}.WithMasterPort().Ports, load, busy)
	if port == nil {
		return nil
	}
	extended := *grant
	extended.ports = slices.Concat(grant.ports, port)
	return &extended
}

// Allocation returns a chosen grant in the terms that are stored.
func (m *Machine) Allocation(request *Request, grant *Grant, charge schema.Amount) schema.Allocation {
	allocation := schema.Allocation{Node: m.Node.Name, Resources: charge}
	for _, taken := range grant.devices {
		device := m.Node.Devices[taken.position]
		if device.Type == schema.GPU {
			allocation.GPUs = append(allocation.GPUs, schema.GPUSlot{ID: device.ID, Index: device.Index})
			continue
		}
		if allocation.Devices == nil {
			allocation.Devices = make(map[schema.Resource][]schema.DeviceID)
		}
		allocation.Devices[device.Type] = append(allocation.Devices[device.Type], device.ID)
	}
	for index, port := range request.Ports {
		if port.Name == "" {
			allocation.MasterPort = grant.ports[index].First
			continue
		}
		if allocation.Ports == nil {
			allocation.Ports = make(map[schema.PortName]schema.Port)
		}
		allocation.Ports[port.Name] = grant.ports[index].First
	}
	return allocation
}

// Grant returns a stored allocation in this machine's numbering, less the devices that are gone.
func (m *Machine) Grant(allocation *schema.Allocation, ports []NamedPort) *Grant {
	grant := &Grant{cpu: allocation.Resources[schema.CPU], memory: allocation.Resources[schema.Memory]}
	take := func(kind schema.Resource, id schema.DeviceID, part schema.Quantity) {
		if position := m.Position(kind, id); position >= 0 {
			grant.devices = append(grant.devices, takenDevice{position, part})
		}
	}
	for _, gpu := range allocation.GPUs {
		take(schema.GPU, gpu.ID, min(allocation.Resources[schema.GPU], schema.Whole))
	}
	for kind, ids := range allocation.Devices {
		for _, id := range ids {
			take(kind, id, schema.Whole)
		}
	}
	for _, port := range ports {
		first := allocation.Ports[port.Name]
		grant.ports = append(grant.ports, schema.PortSpan{First: first, Last: first + schema.Port(port.Count-1)})
	}
	if port := allocation.MasterPort; port != 0 {
		grant.ports = append(grant.ports, schema.PortSpan{First: port, Last: port})
	}
	return grant
}

// Uses reports whether the grant has the device at a position.
func (g *Grant) Uses(position int) bool {
	return slices.ContainsFunc(g.devices, func(taken takenDevice) bool { return taken.position == position })
}

// Count returns how many tasks fit on top of a load, up to most.
func (m *Machine) Count(request *Request, load *Load, room *Room, busy schema.PortSet, most int) int {
	most = room.Count(request.Need, most)
	if most == 0 || request.IsPlain() && (!m.HasExclusiveGPU || !IsFraction(request.Need)) {
		return most
	}
	load = load.Clone()
	for count := range most {
		left := m.Room(load)
		grant := m.Choose(request, load, &left, busy)
		if grant == nil {
			return count
		}
		load.Add(grant)
	}
	return most
}
