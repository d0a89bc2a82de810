package schema

import (
	"fmt"
	"regexp"
)

// Each kind of object has a name type of its own, so that one cannot stand in for another.
type (
	// QueueName names a queue.
	QueueName string
	// JobName names a job. A submitted job may have none.
	JobName string
	// NodeName names a node.
	NodeName string
	// PoolName names a node pool.
	PoolName string
	// PlacementName names a placement rule.
	PlacementName string
	// GPUPolicyName names a GPU policy.
	GPUPolicyName string
	// PortRangeName names a port range.
	PortRangeName string
	// PortName names one of a job's ports.
	PortName string
	// UserName names the account that a job runs as.
	UserName string
	// Tag marks tasks for affinity rules.
	Tag string
	// AttributeName names an attribute of a node.
	AttributeName string
)

// MaxNameBytes is the length of the longest name, which is that of the longest host name.
const MaxNameBytes = 253

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// CheckName says why name cannot name an object, or returns nil.
func CheckName[Name ~string](name Name) error {
	if len(name) > MaxNameBytes {
		return fmt.Errorf("a name is at most %d bytes long, and this one has %d", MaxNameBytes, len(name))
	}
	if !namePattern.MatchString(string(name)) {
		return fmt.Errorf(`%q is not a name: start with a letter or digit, and go on with letters, digits, ".", "_" and "-"`, name)
	}
	return nil
}

// BlockType is the type of a declared object, as a configuration spells it.
type BlockType string

// The types of declared objects.
const (
	ClusterBlock    BlockType = "cluster"
	DeviceTypeBlock BlockType = "device_type"
	GPUPolicyBlock  BlockType = "gpu_policy"
	PortRangeBlock  BlockType = "port_range"
	NodePoolBlock   BlockType = "node_pool"
	NodeBlock       BlockType = "node"
	PlacementBlock  BlockType = "placement"
	QueueBlock      BlockType = "queue"
	JobBlock        BlockType = "job"
	MovedBlock      BlockType = "moved"
)

// Address is the identity of a declared object. The cluster block has no name.
type Address struct {
	Type BlockType
	Name string
}

// String returns the address as a reference spells it, such as "queue.nlp".
func (a Address) String() string {
	if a.Name == "" {
		return string(a.Type)
	}
	return string(a.Type) + "." + a.Name
}
