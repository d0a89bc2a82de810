package api

import "github.com/clusterctl/clusterctl/schema"

// The routes for an operator's acts on nodes. Each acts on all of the nodes that it names, or on none.
const (
	// DrainRoute takes a DrainRequest and answers with a DrainResult.
	DrainRoute Route = "POST /v1/nodes/drain"
	// DryRunDrainRoute takes a DrainRequest and answers with a DrainPreview. It changes nothing.
	DryRunDrainRoute Route = "POST /v1/nodes/drain/dry-run"
	// ResumeRoute takes a ResumeRequest and answers with a list of ResumedNode, by name.
	ResumeRoute Route = "POST /v1/nodes/resume"
	// RemoveRoute takes a RemoveRequest and answers with an empty object.
	RemoveRoute Route = "POST /v1/nodes/remove"
	// ClearRoute takes a ClearRequest and answers with a ClearResult.
	ClearRoute Route = "POST /v1/nodes/clear"
)

// DrainRequest keeps new tasks off nodes until they are resumed.
type DrainRequest struct {
	Nodes []schema.NodeName `json:"nodes"`
	// Hosts adds the nodes that these patterns match. Each must match one.
	Hosts []schema.HostPattern `json:"hosts,omitempty"`
	// Evict also evicts the tasks that are on them, and the rest of their gangs.
	Evict bool `json:"evict,omitempty"`
	// Reason, if empty, leaves an earlier drain's author, time and reason as they are.
	Reason string `json:"reason,omitempty"`
}

// DrainResult says what a drain did.
type DrainResult struct {
	// Nodes are ordered by name.
	Nodes []Node `json:"nodes"`
	// Evicted are the jobs of which it asked tasks to stop, by id.
	Evicted []schema.JobID `json:"evicted"`
}

// DrainPreview says what a drain would do.
type DrainPreview struct {
	// Nodes are as they are now, by name.
	Nodes []Node `json:"nodes"`
	// Victims are the jobs that it would evict, and after them those that they would evict to start again.
	Victims []Victim `json:"victims"`
}

// ResumeRequest ends operators' drains. It leaves a node that has none as it is.
type ResumeRequest struct {
	Nodes []schema.NodeName `json:"nodes"`
	// Hosts is as in a DrainRequest.
	Hosts []schema.HostPattern `json:"hosts,omitempty"`
}

// ResumedNode is a node after a resume.
type ResumedNode struct {
	Node
	// Evicted are the jobs that were evicted, anywhere, for jobs that can start now that the nodes
	// are back. Only the first node of an answer has them.
	Evicted []schema.JobID `json:"evicted,omitempty"`
}

// RemoveRequest forgets nodes, with their drains and credentials. Each must be lost, or have no task and no running agent.
type RemoveRequest struct {
	Nodes []schema.NodeName `json:"nodes"`
	Key   IdempotencyKey    `json:"key,omitempty"`
}

// ClearRequest forgets the ECC errors and Xids that are on record for one device.
type ClearRequest struct {
	Node schema.NodeName `json:"node"`
	// Device is an id, or else an index that only one of the node's devices has.
	Device string         `json:"device"`
	Key    IdempotencyKey `json:"key,omitempty"`
}

// ClearResult says what a clear did.
type ClearResult struct {
	// Cleared is false if there was no fault to clear.
	Cleared bool `json:"cleared"`
	// Device is as it is afterwards.
	Device Device `json:"device"`
}
