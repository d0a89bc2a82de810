package schema

import (
	"encoding/json"
	"slices"
)

// Spec is a whole configuration: every declared object, by name.
type Spec struct {
	Cluster      Cluster                     `json:"cluster"`
	DeviceTypes  map[Resource]DeviceType     `json:"device_types,omitempty"`
	GPUTypes     map[GPUTypeName]GPUType     `json:"gpu_types,omitempty"`
	GPUPolicies  map[GPUPolicyName]GPUPolicy `json:"gpu_policies,omitempty"`
	PortRanges   map[PortRangeName]PortRange `json:"port_ranges,omitempty"`
	NodePools    map[PoolName]NodePool       `json:"node_pools,omitempty"`
	Nodes        map[NodeName]NodeSettings   `json:"nodes,omitempty"`
	Placements   map[PlacementName]Placement `json:"placements,omitempty"`
	Groups       map[GroupName]Group         `json:"groups,omitempty"`
	Queues       map[QueueName]Queue         `json:"queues,omitempty"`
	Maintenance  map[WindowName]Window       `json:"maintenance,omitempty"`
	Reservations map[WindowName]Booking      `json:"reservations,omitempty"`
	Jobs         map[JobName]JobSpec         `json:"jobs,omitempty"`
	Moved        []Moved                     `json:"moved,omitempty"`
	// Removed names the jobs of the removed blocks: an apply may stop them without further approval.
	// It instructs one apply, and is not stored.
	Removed []JobName `json:"removed,omitempty"`
	// PreventDestroy holds each lifecycle.prevent_destroy that was written. An object that has
	// no entry stays as protected as it was. What is stored has only the protected objects.
	PreventDestroy map[Address]bool `json:"prevent_destroy,omitempty"`
	// Sensitive names the arguments that were made from a sensitive value.
	Sensitive map[Address][]SensitiveArgument `json:"sensitive,omitempty"`
	Outputs   map[OutputName]Output           `json:"outputs,omitempty"`
}

// Version counts the applies that a cluster has committed. It is 0 before the first.
type Version int64

// NewSpec returns the configuration of a cluster to which nothing has been applied.
func NewSpec() *Spec { return &Spec{Cluster: NewCluster()} }

// ImplicitQueue is the one queue of a cluster that declares none.
const ImplicitQueue QueueName = "default"

// EffectiveQueues returns the declared queues, or the implicit one if there are none.
func (s *Spec) EffectiveQueues() map[QueueName]Queue {
	if len(s.Queues) == 0 {
		return map[QueueName]Queue{ImplicitQueue: NewQueue()}
	}
	return s.Queues
}

// Leaves returns the queues that can hold jobs, by name.
func (s *Spec) Leaves() []QueueName {
	queues := s.EffectiveQueues()
	isParent := make(map[QueueName]bool)
	for _, queue := range queues {
		isParent[queue.Parent] = true
	}
	var leaves []QueueName
	for name := range queues {
		if !isParent[name] {
			leaves = append(leaves, name)
		}
	}
	slices.Sort(leaves)
	return leaves
}

// DefaultQueue returns where a job that names no queue goes, or "" if it must name one.
func (s *Spec) DefaultQueue() QueueName {
	if s.Cluster.DefaultQueue != "" {
		return s.Cluster.DefaultQueue
	}
	if leaves := s.Leaves(); len(leaves) == 1 {
		return leaves[0]
	}
	return ""
}

// Lineage returns a queue's name and then those of its ancestors, nearest first.
// It ends at an unknown queue, before a cycle repeats, and once it is longer than a valid one.
func (s *Spec) Lineage(name QueueName) []QueueName {
	queues := s.EffectiveQueues()
	var lineage []QueueName
	for queue, known := queues[name]; known && len(lineage) <= maxQueueDepth && !slices.Contains(lineage, name); queue, known = queues[name] {
		lineage, name = append(lineage, name), queue.Parent
	}
	return lineage
}

// decodeOver reads JSON over the defaults in target. It passes over an unknown argument, as a
// client must with a newer server's answer. Package strict is for where that would lose it.
func decodeOver[Object any](data []byte, target *Object) error {
	return json.Unmarshal(data, target)
}

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (s *Spec) UnmarshalJSON(data []byte) error {
	type fields Spec
	*s = *NewSpec()
	return decodeOver(data, (*fields)(s))
}
