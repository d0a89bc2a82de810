package schema

import "time"

// Node is one machine as it describes itself, before the configuration says how to use it.
type Node struct {
	Name NodeName `json:"name"`
	// Address is the host name or IP address at which others reach its tasks.
	Address string `json:"address,omitempty"`
	// Simulated nodes run nothing.
	Simulated bool `json:"simulated,omitempty"`
	// Resources holds its CPU and memory. GPUs and other devices are in Devices.
	Resources  Amount     `json:"resources"`
	Attributes Attributes `json:"attributes,omitempty"`
	// Devices are ordered by type, then by index.
	Devices []Device `json:"devices,omitempty"`
	// GPULinks has a row and a column for each GPU, in the order of Devices. It is nil if unknown.
	GPULinks [][]Link `json:"gpu_links,omitempty"`
	// BusyPorts are held by programs on the host.
	BusyPorts PortSet `json:"busy_ports,omitempty"`
	// OwnerlessMemory holds the bytes in use on each GPU that no task has, where that is not 0.
	OwnerlessMemory map[DeviceID]Quantity `json:"ownerless_memory,omitempty"`
	// Providers are ordered by name.
	Providers []ProviderStatus `json:"providers,omitempty"`
	// Confinement is zero for a simulated node.
	Confinement Confinement `json:"confinement,omitzero"`
	// Features are what its agent can do. A simulated node lists none, and has all.
	Features []Feature `json:"features,omitempty"`
	// NoImages, if set, says why the node cannot run containers.
	NoImages string `json:"no_images,omitempty"`
	// Images are the ones in its cache that were used last, in ascending order. They are never stored.
	Images []ImageKey `json:"images,omitempty"`
	// Lost is set once the node has been silent for too long. It then holds no task and no capacity.
	Lost bool `json:"lost,omitempty"`
	// Drain is an operator's order, which no agent reports and no apply undoes.
	Drain *Drain `json:"drain,omitempty"`
	// Failures are ordered by user. The scheduler keeps them, and no agent reports them.
	Failures []Failures `json:"failures,omitempty"`
	// Booked is ordered by reservation. An apply sets it, and no agent reports it.
	Booked []NodeBooking `json:"booked,omitempty"`
	// Unavailable, if set, says why the node takes no new task for the moment.
	Unavailable string `json:"unavailable,omitempty"`
	// Silent says that the leader has no recent report, so the node's tasks may be frozen
	// without its knowing. It is never stored.
	Silent bool `json:"-"`
}

// Drain keeps new tasks off a node.
type Drain struct {
	By     UserName  `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// ProviderStatus is how one source of a node's hardware fares.
type ProviderStatus struct {
	Name string `json:"name"`
	// Error, if set, says how it fails. Its last good answer then stands.
	Error string `json:"error,omitempty"`
	// Notes say why it found nothing, or what it passed over.
	Notes []string `json:"notes,omitempty"`
}

// AttributeScript is the name of the provider that runs an operator's script for attributes.
const AttributeScript = "attribute-script"

// Hook names a program that a node's operator has given to its agent. Each has a ProviderStatus of that name.
type Hook string

// The hooks.
const (
	// HealthCheck keeps new tasks off the node while it fails.
	HealthCheck Hook = "health-check"
	// Prolog runs before each attempt, and Epilog after it.
	Prolog Hook = "prolog"
	Epilog Hook = "epilog"
)

// FailureOf says how one of the node's hooks fails, or is empty.
func (n *Node) FailureOf(hook Hook) string {
	for _, provider := range n.Providers {
		if provider.Name == string(hook) {
			return provider.Error
		}
	}
	return ""
}

// Confinement is what a node holds its tasks to.
type Confinement struct {
	Mechanism ConfinementMechanism `json:"mechanism"`
	Memory    bool                 `json:"memory"`
	CPU       bool                 `json:"cpu"`
	Devices   bool                 `json:"devices"`
	// Processes says that each task has a limit on its processes and threads.
	Processes bool `json:"processes,omitempty"`
	// Reason says why one of these is not in force.
	Reason string `json:"reason,omitempty"`
}

// ConfinementMechanism is how a node keeps its tasks apart.
type ConfinementMechanism string

// The mechanisms. Process groups confine nothing.
const (
	CgroupV2      ConfinementMechanism = "cgroup2"
	CgroupV1      ConfinementMechanism = "cgroup1"
	ProcessGroups ConfinementMechanism = "process_groups"
)

// Attributes are the facts about a node that conditions test.
type Attributes map[AttributeName]string

// The attributes that clusterctl sets itself.
const (
	NameAttribute      AttributeName = "name"
	PoolAttribute      AttributeName = "pool"
	SimulatedAttribute AttributeName = "simulated"
	OSAttribute        AttributeName = "os"
	ArchAttribute      AttributeName = "arch"
	KernelAttribute    AttributeName = "kernel"
	CPUModelAttribute  AttributeName = "cpu_model"
	GPUModelAttribute  AttributeName = "gpu_model"
	GPUMemoryAttribute AttributeName = "gpu_memory_mib"
	GPUDriverAttribute AttributeName = "gpu_driver"
)

// NodeState says whether a node takes work.
type NodeState string

// The states of a node.
const (
	NodeReady    NodeState = "ready"
	NodeDraining NodeState = "draining"
	NodeDrained  NodeState = "drained"
	NodeLost     NodeState = "lost"
)

// Renewed returns the drain that a node has once a user drains it. If it has one already, only another reason replaces that.
func (d *Drain) Renewed(user UserName, now time.Time, reason string) *Drain {
	if d != nil && (reason == "" || reason == d.Reason) {
		return d
	}
	return &Drain{By: user, At: now, Reason: reason}
}

// WhyEmptied returns the message for the tasks that a user evicts from a drained node.
func (n *Node) WhyEmptied(user UserName) string {
	why := string(user) + " drained node " + string(n.Name)
	if n.Drain.Reason != "" {
		why += ": " + n.Drain.Reason
	}
	return why
}
