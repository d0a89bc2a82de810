package protocol

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Revision is an opaque mark of a node's Orders.
type Revision string

// Orders is everything that a node should be running.
type Orders struct {
	Cluster  api.ClusterID `json:"cluster"`
	Revision Revision      `json:"revision"`
	// Assignments holds each attempt on the node whose end is not stored. The agent stops
	// every other attempt, and the node gets no new task until those are gone.
	Assignments []Assignment `json:"assignments"`
	// Cleared says up to which mark an operator has cleared each device's faults. Later ones stay.
	Cleared FaultMarks `json:"cleared,omitempty"`
	// LostAfter is how long after it sent its report the agent may still start an assignment.
	LostAfter schema.Duration `json:"lost_after"`
	// Lease is how long after the agent sent its report a task with a lease may still run.
	Lease schema.Duration `json:"lease,omitempty"`
	// KeepFinished is how long the output of an attempt stays after its end.
	KeepFinished schema.Duration `json:"keep_finished"`
}

// Assignment is one attempt to run. An agent starts an attempt at most once, so one that has
// started or is to stop comes without its command and environment.
type Assignment struct {
	ID schema.AttemptID `json:"id"`
	// PlacedAt tells two attempts apart that a restore has given the same id.
	PlacedAt time.Time `json:"placed_at,omitzero"`
	// Started says that the start is stored. An agent that does not know such an attempt
	// reports it as lost.
	Started bool `json:"started,omitempty"`
	// Stop asks for the stop signal now and SIGKILL after Grace. An attempt that has not started never does.
	Stop       bool            `json:"stop,omitempty"`
	Grace      schema.Duration `json:"grace"`
	Signalling Signalling      `json:"signalling,omitzero"`
	// Ready is the test that the attempt has yet to pass. It may change while the attempt runs.
	Ready *ReadyTest `json:"ready,omitempty"`
	// IdleRule is what the attempt's GPUs are watched for. When it changes, the time counts anew.
	IdleRule schema.IdleRule `json:"idle_rule,omitzero"`
	// HasLease says that the attempt is to be frozen whenever the Orders' Lease has run out.
	HasLease bool `json:"has_lease,omitempty"`
	// User is empty for the agent's default user.
	User    schema.UserName    `json:"user,omitempty"`
	ByAdmin bool               `json:"by_admin,omitempty"`
	Command []string           `json:"command,omitempty"`
	Env     schema.Environment `json:"env,omitempty"`
	EnvFile string             `json:"env_file,omitempty"`
	Workdir string             `json:"workdir,omitempty"`
	// Digest is what the Image stands for in this job. It is empty until a node has reported one.
	Image  schema.ImageRef `json:"image,omitempty"`
	Digest schema.Digest   `json:"digest,omitempty"`
	Mounts []schema.Mount  `json:"mounts,omitempty"`
	// AwaitsDigest says that the job has other tasks, so the digest that this node finds may not become the job's.
	// AwaitsGang holds the start back until every task of a gang has reported its pull as done.
	AwaitsDigest bool `json:"awaits_digest,omitempty"`
	AwaitsGang   bool `json:"awaits_gang,omitempty"`
	// GetsBin asks for the folder of schema.BinVariable.
	GetsBin bool `json:"gets_bin,omitempty"`
	// Token is the task's own, with no fingerprint.
	Token api.Token `json:"token,omitempty"`
	// Output and Error are the job's files, with $(NAME) still in them.
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"`
	// Input is set only for a job's first task.
	Input schema.Input `json:"input,omitempty"`
	// Variables and Defaults are those that the server sets. The job may override only the Defaults.
	// CUDA_VISIBLE_DEVICES holds UUIDs, since only the node knows when integers are safe.
	Variables schema.Environment `json:"variables,omitempty"`
	Defaults  schema.Environment `json:"defaults,omitempty"`
	// These three are large, and the same for many assignments. Orders carry each once, and no one
	// changes them. Gang is nil for a task of an array.
	Inherited *schema.Inheritance `json:"-"`
	Script    schema.Script       `json:"-"`
	Gang      *Gang               `json:"-"`
	// MemoryLimit is in bytes, or 0 for none. MemoryBound is the setting that it comes from.
	MemoryLimit schema.Quantity    `json:"memory_limit,omitempty"`
	MemoryBound schema.MemoryBound `json:"memory_bound,omitempty"`
	Allocation  schema.Allocation  `json:"allocation"`
	// Ports are all of the Allocation's, which names only the first of each of the job's.
	Ports schema.PortSet `json:"ports,omitempty"`
}

// Gang is what the tasks of a job on one node know of each other. A job of one task is a gang of one.
type Gang struct {
	// Hosts holds the address of each task's node, in the order of the tasks.
	Hosts []string `json:"hosts"`
	// GPUs are those of the job's tasks on this node.
	GPUs []schema.DeviceID `json:"gpus,omitempty"`
	// Nodes names each task's node, in a job that has one task on each.
	Nodes []schema.NodeName `json:"nodes,omitempty"`
	// Variables are set for every task. They hold the hosts and ports of the job's roles.
	Variables schema.Environment `json:"variables,omitempty"`
}

// MaxHostsBytes is the longest list of Hosts that a task gets in CLUSTERCTL_HOSTS. Linux starts no
// program with a variable of over 128 KiB.
const MaxHostsBytes = 128<<10 - len("CLUSTERCTL_HOSTS=\x00")
