package invariant

import (
	"maps"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/schema"
)

// host is a node with its settings and its tasks.
type host struct {
	schema.Node
	card
	pool, partition       schema.PoolName
	attributes            schema.Attributes
	inService, isReserved bool
	policy                schema.GPUPolicy
	// portRange is nil if the node has none.
	portRange *schema.PortRange
	// installed is what it would offer if all its devices were sound.
	offers, installed schema.Amount
	usable            []schema.Device
	tasks             []task
	used              schema.Amount
	// shares holds the thousandths taken of each device, and ports the tasks on each port.
	shares map[deviceKey]schema.Quantity
	ports  map[schema.Port]int
}

type deviceKey struct {
	kind schema.Resource
	id   schema.DeviceID
}

func newHost(spec *schema.Spec, node schema.Node) *host {
	h := &host{
		Node: node, attributes: schema.Attributes{}, policy: schema.NewGPUPolicy(),
		used: schema.Amount{}, shares: map[deviceKey]schema.Quantity{}, ports: map[schema.Port]int{},
	}
	own := spec.Nodes[node.Name]
	maps.Copy(h.attributes, node.Attributes)
	maps.Copy(h.attributes, own.Attributes)
	h.attributes[schema.NameAttribute] = string(node.Name)
	if node.Simulated {
		h.attributes[schema.SimulatedAttribute] = "true"
	}
	pools := h.claims(spec)
	if len(pools) == 1 {
		h.pool = pools[0]
		h.attributes[schema.PoolAttribute] = string(h.pool)
		if spec.NodePools[h.pool].Partition {
			h.partition = h.pool
		}
	}
	layers, drain := []schema.NodeSettings{spec.NodePools[h.pool].NodeSettings, own}, false
	for _, layer := range layers {
		maps.Copy(h.attributes, layer.Attributes)
		if layer.Drain != nil {
			drain = *layer.Drain
		}
		if policy, named := spec.GPUPolicies[layer.GPUPolicy]; named {
			h.policy = policy
		}
		if ports, named := spec.PortRanges[layer.PortRange]; named {
			h.portRange = &ports
		}
	}
	h.inService = !node.Lost && !drain && len(pools) < 2
	h.findCard(spec)
	h.countOffers(spec, layers)
	return h
}

// claims returns the pools that claim the host most strongly.
func (h *host) claims(spec *schema.Spec) []schema.PoolName {
	var byStrength [3][]schema.PoolName
	for name, pool := range spec.NodePools {
		named := slices.ContainsFunc(pool.Hosts, func(pattern schema.HostPattern) bool {
			matches, err := pattern.Matcher()
			return err == nil && matches(h.Name)
		})
		switch {
		case named:
			byStrength[0] = append(byStrength[0], name)
		case pool.Match != nil && pool.Match.Holds(h.attributes):
			byStrength[1] = append(byStrength[1], name)
		case pool.Match == nil && pool.Hosts == nil:
			byStrength[2] = append(byStrength[2], name)
		}
	}
	for _, pools := range byStrength {
		if pools != nil {
			return pools
		}
	}
	return nil
}

func (h *host) countOffers(spec *schema.Spec, layers []schema.NodeSettings) {
	has := schema.Amount{schema.CPU: h.Resources[schema.CPU], schema.Memory: h.Resources[schema.Memory]}
	installed := maps.Clone(has)
	for _, device := range h.Devices {
		_, allowed := spec.DeviceTypes[device.Type]
		if device.Type == schema.GPU {
			allowed = h.policy.Allowed == nil || slices.ContainsFunc(h.policy.Allowed, func(ref schema.GPURef) bool {
				return string(ref) == string(device.ID) || string(ref) == strconv.Itoa(device.Index)
			})
		}
		if allowed {
			installed[device.Type] += device.Type.Unit()
		}
		if allowed && h.isSound(device) {
			h.usable = append(h.usable, device)
			has[device.Type] += device.Type.Unit()
		}
	}
	h.offers, h.installed = h.typed(offerOf(has, layers)), h.typed(offerOf(installed, layers))
}

func offerOf(has schema.Amount, layers []schema.NodeSettings) schema.Amount {
	offers := schema.Amount{}
	for resource, whole := range has {
		limit, reserved := whole, schema.Quantity(0)
		for _, layer := range layers {
			if portion, named := layer.Limit.Portion(resource); named {
				limit = portion.Of(whole)
			}
			if portion, named := layer.Reserved.Portion(resource); named {
				reserved = portion.Of(whole)
			}
		}
		offers[resource] = max(0, min(limit, whole-reserved))
	}
	offers[schema.GPU] = offers[schema.GPU] / schema.Whole * schema.Whole
	return offers
}

func (h *host) isSound(device schema.Device) bool {
	for _, xid := range device.Xids {
		if !slices.Contains(h.policy.IgnoreXids, xid) {
			return false
		}
	}
	isOccupied := device.Type == schema.GPU && h.policy.ExcludeOwnerless && h.OwnerlessMemory[device.ID] > h.policy.OwnerlessMemory
	return device.Healthy && !isOccupied && (!device.ECCErrors || !h.policy.ExcludeECCErrors)
}

func (h *host) take(t task) {
	h.tasks = append(h.tasks, t)
	for resource, quantity := range t.Attempt.Resources {
		h.used[resource] += quantity
	}
	for _, key := range devicesOf(&t.Attempt.Allocation) {
		if gpu := t.Attempt.Resources[schema.GPU]; key.kind == schema.GPU && gpu < schema.Whole {
			h.shares[key] += gpu
		} else {
			h.shares[key] += schema.Whole
		}
	}
	for _, port := range t.ports() {
		h.ports[port]++
	}
}

func devicesOf(allocation *schema.Allocation) []deviceKey {
	var keys []deviceKey
	for _, gpu := range allocation.GPUs {
		keys = append(keys, deviceKey{schema.GPU, gpu.ID})
	}
	for kind, ids := range allocation.Devices {
		for _, id := range ids {
			keys = append(keys, deviceKey{kind, id})
		}
	}
	return keys
}

func (t task) ports() []schema.Port {
	allocation := &t.Attempt.Allocation
	var ports []schema.Port
	for name, first := range allocation.Ports {
		for offset := range t.group().Spec.Ports[name].Count {
			ports = append(ports, first+schema.Port(offset))
		}
	}
	if allocation.MasterPort != 0 {
		ports = append(ports, allocation.MasterPort)
	}
	return ports
}

// spare returns how much more of a resource the host may hand out. For devices it is the
// whole ones that no task has touched.
func (h *host) spare(resource schema.Resource) schema.Quantity {
	if resource == schema.CPU || resource == schema.Memory {
		return h.offers[resource] - h.used[resource]
	}
	spare := h.offers[resource]
	for _, device := range h.usable {
		if device.Type == resource && h.shares[deviceKey{resource, device.ID}] > 0 {
			spare -= resource.Unit()
		}
	}
	return spare
}

func (h *host) sharesExclusiveGPU(t task) bool {
	return slices.ContainsFunc(h.Devices, func(gpu schema.Device) bool {
		isHeld := slices.ContainsFunc(t.Attempt.GPUs, func(slot schema.GPUSlot) bool { return slot.ID == gpu.ID })
		return gpu.Exclusive && isHeld && h.shares[deviceKey{schema.GPU, gpu.ID}] > t.Attempt.Resources[schema.GPU]
	})
}

// mayUse reports whether a port is in the host's range and held by no other program.
func (h *host) mayUse(port schema.Port, fixed bool) bool {
	in := func(set schema.PortSet) bool {
		return slices.ContainsFunc(set, func(span schema.PortSpan) bool { return span.First <= port && port <= span.Last })
	}
	switch {
	case in(h.BusyPorts):
		return false
	case h.portRange != nil:
		return in(h.portRange.Ports) && !in(h.portRange.Exclude)
	default:
		return fixed && port >= 1024 || in(h.freePorts())
	}
}

func (h *host) freePorts() schema.PortSet {
	if h.portRange != nil {
		return h.portRange.Ports
	}
	return schema.PortSet{{First: 20000, Last: 32767}}
}

// islands returns the sizes of the groups into which some GPUs fall under a gpu_link.
func (h *host) islands(ids []schema.DeviceID, link schema.GPULink) []int {
	gpus := slices.DeleteFunc(slices.Clone(h.Devices), func(device schema.Device) bool { return device.Type != schema.GPU })
	island := map[int]int{}
	for row, gpu := range gpus {
		if slices.Contains(ids, gpu.ID) {
			island[row] = row
		}
	}
	for range ids {
		for a := range island {
			for b := range island {
				byNVLink := h.GPULinks != nil && h.GPULinks[a][b] >= schema.LinkNVLink
				byNUMA := gpus[a].NUMANode != nil && gpus[b].NUMANode != nil && *gpus[a].NUMANode == *gpus[b].NUMANode
				if link == schema.AnyLink || link == schema.NVLinkOnly && byNVLink || link == schema.SameNUMA && byNUMA {
					island[a] = min(island[a], island[b])
				}
			}
		}
	}
	sizes := map[int]int{}
	for _, first := range island {
		sizes[first]++
	}
	return slices.Collect(maps.Values(sizes))
}
