package schema

// The limits of a valid configuration and of a valid node. They sit far above real use,
// and docs/language.md and docs/formats.md state them.
const (
	maxReplicas     = 100_000
	maxJobBytes     = 256 << 10
	maxDeviceTypes  = 64
	maxQueueDepth   = 32
	maxPriority     = 1_000_000_000
	maxRestarts     = 1_000_000
	maxWeight       = 1_000_000
	maxPatternBytes = 4096
	// maxTextBytes bounds a description, an attribute's value and a path.
	maxTextBytes = 16 << 10

	maxConditionDepth = 64
	maxConditionParts = 100_000

	// One task or one node has at most so much, which lets 100,000 of the largest add up in 64 bits.
	maxNodeCount       = 100_000
	maxNodeMemoryBytes = 64 << 40
	// maxJobMemoryBytes bounds the sum over a job's tasks.
	maxJobMemoryBytes = 16 << 50

	maxNodeGPUs       = 1024
	maxNodeDevices    = 4096
	maxNodeAttributes = 1024
	maxDeviceIndex    = 1<<20 - 1
)

// largest returns the most of a resource that an amount can hold.
func (r Resource) largest() Quantity {
	if r == Memory {
		return maxMemoryBytes
	}
	return maxCount * r.Unit()
}

// largestOnNode returns the most of a resource that a node can have, and so a task.
func (r Resource) largestOnNode() Quantity {
	if r == Memory {
		return maxNodeMemoryBytes
	}
	return maxNodeCount * r.Unit()
}
