package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// ClusterID is a random identity that a cluster gets when its store is first used.
type ClusterID string

// Status is a cluster at a glance.
type Status struct {
	Name      string         `json:"name"`
	ClusterID ClusterID      `json:"cluster_id"`
	Version   schema.Version `json:"version"`
	// AppliedAt, AppliedBy, Message and Commit describe the live version, if there is one.
	AppliedAt time.Time       `json:"applied_at,omitzero"`
	AppliedBy schema.UserName `json:"applied_by"`
	Message   string          `json:"message"`
	Commit    GitCommit       `json:"commit"`
	// Scheduling is false when a command has opened the data directory with no server running.
	Scheduling bool                     `json:"scheduling"`
	Nodes      map[schema.NodeState]int `json:"nodes"`
	// UnavailableNodes counts those of the ready nodes that take no work for now.
	UnavailableNodes int                     `json:"unavailable_nodes"`
	SimulatedNodes   int                     `json:"simulated_nodes"`
	Jobs             map[schema.JobState]int `json:"jobs"`
	// DriftedJobs counts the declared jobs that were cancelled, or have failed, timed out or expired.
	DriftedJobs int           `json:"drifted_jobs"`
	Capacity    schema.Amount `json:"capacity"`
	Allocated   schema.Amount `json:"allocated"`
	// Windows are ordered by their starts.
	Windows []Window `json:"windows"`
	// Sync is null if no `clusterctl sync` has ever reported.
	Sync *SyncStatus `json:"sync"`
}

// Node is a node as users see it.
type Node struct {
	Name  schema.NodeName  `json:"name"`
	State schema.NodeState `json:"state"`
	// Message says why a node takes no work although its state is ready.
	Message    string            `json:"message"`
	Simulated  bool              `json:"simulated"`
	Address    string            `json:"address"`
	Pool       schema.PoolName   `json:"pool"`
	Attributes schema.Attributes `json:"attributes"`
	// GPUType is empty without GPUs, and in a cluster that declares no type.
	GPUType schema.GPUTypeName `json:"gpu_type,omitempty"`
	// Capacity is what the node offers under the configuration.
	Capacity  schema.Amount `json:"capacity"`
	Allocated schema.Amount `json:"allocated"`
	// Usage is the measured CPU and memory of the whole machine, as of its last heartbeat.
	Usage   schema.Amount `json:"usage,omitempty"`
	Devices []Device      `json:"devices"`
	// Providers is empty until its agent has reported to the present server.
	Providers []schema.ProviderStatus `json:"providers"`
	// Confinement is zero for a simulated node.
	Confinement schema.Confinement `json:"confinement,omitzero"`
	// NoImages, if set, says why it cannot run containers.
	NoImages string `json:"no_images,omitempty"`
	// Lacks is what its agent cannot do, being of an older release than the server.
	Lacks []Lack `json:"lacks,omitempty"`
	// Failures has an entry for each user whose last tasks on it have failed at once.
	Failures []schema.Failures `json:"failures,omitempty"`
	// Tasks counts those that hold room on it.
	Tasks int `json:"tasks"`
	// Drain is an operator's, and DeclaredDrain the address of the block that sets drain = true.
	Drain         *schema.Drain `json:"drain,omitempty"`
	DeclaredDrain string        `json:"declared_drain,omitempty"`
	// Windows are those that are not over, by their starts.
	Windows []NodeWindow `json:"windows,omitempty"`
}

// Lack is a feature that a node's agent does not have.
type Lack struct {
	Feature schema.Feature `json:"feature"`
	// Effect says what happens on the node instead.
	Effect string `json:"effect"`
}

// Device is a device as users see it. Reason also says why a healthy one is excluded.
type Device struct {
	schema.Device
	// Excluded devices are not handed out.
	Excluded bool `json:"excluded"`
	// Allocated is the part of the device that tasks hold, from 0 to 1.
	Allocated float64        `json:"allocated"`
	Jobs      []schema.JobID `json:"jobs"`
	// MemoryUsed, in bytes, and Utilization, from 0 to 1, are as of the node's last heartbeat. Nil is unknown.
	MemoryUsed  *schema.Quantity `json:"memory_used,omitempty"`
	Utilization *float64         `json:"utilization,omitempty"`
}

// Queue is a queue as users see it. Its own Share is that of the shared capacity.
type Queue struct {
	Name   schema.QueueName  `json:"name"`
	Parent schema.QueueName  `json:"parent"`
	State  schema.QueueState `json:"state"`
	// Default says that it gets the jobs that name no queue. DefaultPool and MaxTimeLimit may come from a queue above.
	Default      bool            `json:"default,omitempty"`
	DefaultPool  schema.PoolName `json:"default_pool,omitempty"`
	MaxTimeLimit schema.Duration `json:"max_time_limit,omitempty"`
	Share
	RunningJobs int              `json:"running_jobs"`
	PendingJobs int              `json:"pending_jobs"`
	Partitions  []PartitionShare `json:"partitions"`
	// TotalLimit, which counts over all partitions, and Allowance are nil if the queue has none.
	TotalLimit schema.Amount `json:"total_limit,omitempty"`
	Allowance  *Allowance    `json:"allowance,omitempty"`
}

// Share is a queue's part of some capacity, with percentages resolved. It includes the queues below.
type Share struct {
	Guarantee schema.Amount `json:"guarantee"`
	Limit     schema.Amount `json:"limit"`
	Used      schema.Amount `json:"used"`
	// Pending is what its waiting tasks ask for.
	Pending schema.Amount `json:"pending"`
	// PastUse is the part of the capacity, from 0 to 1, that it has had of late. It is nil without fair_share.
	PastUse *float64 `json:"past_use,omitempty"`
}

// PartitionShare is a queue's Share of one partition.
type PartitionShare struct {
	Pool schema.PoolName `json:"pool"`
	Share
}
