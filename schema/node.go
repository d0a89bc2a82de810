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
	// Lost is set once the node has been silent for too long. It then holds no task and no capacity.
	Lost bool `json:"lost,omitempty"`
	// Drain is an operator's order, which no agent reports and no apply undoes.
	Drain *Drain `json:"drain,omitempty"`
	// Unavailable, if set, says why the node takes no new task for the moment.
	Unavailable string `json:"unavailable,omitempty"`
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

// Confinement is what a node holds its tasks to.
type Confinement struct {
	Mechanism ConfinementMechanism `json:"mechanism"`
	Memory    bool                 `json:"memory"`
	CPU       bool                 `json:"cpu"`
	Devices   bool                 `json:"devices"`
	// Reason says why one of the three is not in force.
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

// DeviceID is a device's identity on its node, such as a GPU's UUID. Its index may change.
type DeviceID string

// Device is a GPU or another device that is handed out by id.
type Device struct {
	Type    Resource `json:"type"`
	ID      DeviceID `json:"id"`
	Index   int      `json:"index"`
	Healthy bool     `json:"healthy"`
	// Reason says why it is not healthy.
	Reason string `json:"reason"`
	// NUMANode is nil if unknown.
	NUMANode *int `json:"numa_node,omitempty"`
	// Group is equal for devices of one type that work best together. GPUs have links instead.
	Group string `json:"group,omitempty"`
	// Path is its device file, if that is known, and Major and Minor are that file's numbers.
	Path  string `json:"path,omitempty"`
	Major *int   `json:"major,omitempty"`
	Minor *int   `json:"minor,omitempty"`
	BusID string `json:"bus_id,omitempty"`
	// Lost says that an unhealthy device does not work at all, so that its tasks are placed anew.
	Lost bool `json:"lost,omitempty"`
	// ECCErrors and Xids, in ascending order, are the faults that a GPU has had since it was last
	// cleared. They leave it Healthy: its gpu_policy says whether they exclude it.
	ECCErrors bool  `json:"ecc_errors,omitempty"`
	Xids      []int `json:"xids,omitempty"`
}

// Link says how closely two GPUs are joined. More is closer.
type Link int

// The links between GPUs. Each NVLink beyond the first adds 1 to LinkNVLink.
const (
	LinkUnknown Link = iota
	LinkAcrossSockets
	LinkNUMANode
	LinkHostBridge
	LinkSeveralSwitches
	LinkOneSwitch
	LinkNVLink
)
