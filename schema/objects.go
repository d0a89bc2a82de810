package schema

import (
	"cmp"
	"maps"
	"slices"
)

// Object is a declared object: a Cluster, DeviceType, GPUType, GPUPolicy, PortRange, NodePool, NodeSettings,
// Placement, Group, Queue, Window, Booking or JobSpec. It is nil where there is none.
type Object interface{ isObject() }

func (Cluster) isObject()      {}
func (DeviceType) isObject()   {}
func (GPUType) isObject()      {}
func (Window) isObject()       {}
func (GPUPolicy) isObject()    {}
func (PortRange) isObject()    {}
func (NodePool) isObject()     {}
func (NodeSettings) isObject() {}
func (Placement) isObject()    {}
func (Group) isObject()        {}
func (Queue) isObject()        {}
func (JobSpec) isObject()      {}

// MaxObjects is how many objects a configuration may declare.
const MaxObjects = 250_000

// objectCount leaves out the cluster block, which a configuration need not write.
func (s *Spec) objectCount() int {
	return len(s.DeviceTypes) + len(s.GPUPolicies) + len(s.PortRanges) + len(s.NodePools) + len(s.Nodes) +
		len(s.Placements) + len(s.Groups) + len(s.Queues) + len(s.Jobs) + len(s.Moved) + len(s.GPUTypes) + len(s.Maintenance) + len(s.Reservations)
}

// Objects returns every declared object. The cluster block is always among them.
func (s *Spec) Objects() map[Address]Object {
	objects := map[Address]Object{{Type: ClusterBlock}: s.Cluster}
	addObjects(objects, DeviceTypeBlock, s.DeviceTypes)
	addObjects(objects, GPUPolicyBlock, s.GPUPolicies)
	addObjects(objects, PortRangeBlock, s.PortRanges)
	addObjects(objects, NodePoolBlock, s.NodePools)
	addObjects(objects, NodeBlock, s.Nodes)
	addObjects(objects, PlacementBlock, s.Placements)
	addObjects(objects, GroupBlock, s.Groups)
	addObjects(objects, QueueBlock, s.Queues)
	addObjects(objects, GPUTypeBlock, s.GPUTypes)
	addObjects(objects, MaintenanceBlock, s.Maintenance)
	addObjects(objects, ReservationBlock, s.Reservations)
	addObjects(objects, JobBlock, s.Jobs)
	return objects
}

func addObjects[Name ~string, Kind Object](all map[Address]Object, kind BlockType, objects map[Name]Kind) {
	for name, object := range objects {
		all[Address{kind, string(name)}] = object
	}
}

// Compare orders addresses by type, then by name.
func (a Address) Compare(other Address) int {
	return cmp.Or(cmp.Compare(a.Type, other.Type), cmp.Compare(a.Name, other.Name))
}

// SortedAddresses returns the keys of a map by type, then by name.
func SortedAddresses[Value any](values map[Address]Value) []Address {
	return slices.SortedFunc(maps.Keys(values), Address.Compare)
}
