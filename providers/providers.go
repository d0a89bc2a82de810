// Package providers defines how an agent learns what its machine has, and readies it for
// tasks. Each package below it is one source of hardware.
package providers

import (
	"context"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Provider is one source of facts about a machine. What only some providers can do is in
// further interfaces, whose methods may be called while Discover runs. The agent bounds every
// call in time, and outlives one that hangs, panics or answers nonsense.
type Provider interface {
	// Name tells the provider from the agent's others in messages.
	Name() string
	// Discover returns all that the provider knows now, which is then the caller's to keep.
	// It is called every few seconds, one call at a time. After an error, or once ctx has
	// ended, the last good answer stands. Hardware that is simply absent is no error.
	Discover(ctx context.Context) (Facts, error)
}

// Facts are one provider's part of a schema.Node, whose fields they mirror.
type Facts struct {
	Resources  schema.Amount
	Attributes schema.Attributes
	// Devices are ordered by type, then by index. Only one provider may have devices of a type.
	Devices  []Device
	GPULinks [][]schema.Link
	// Notes say why nothing was found, or what was passed over.
	Notes []string
}

// Device is a device with what only its agent needs to know. The agent sets ECCErrors and Xids.
type Device struct {
	schema.Device
	// MoreFiles are device files beside Path that a task needs to use this device. A task is
	// denied the files of every device, except those of its own.
	MoreFiles []string
	Reading   Reading
}

// Reading is what a device measures. Nil means unknown.
type Reading struct {
	// MemoryUsed is in bytes, and leaves out what the driver reserves.
	MemoryUsed *schema.Quantity
	// Utilization is from 0 to 1.
	Utilization *float64
	// UncorrectedErrors counts ECC errors since the driver was loaded.
	UncorrectedErrors *uint64
	// NewXids are the Xid events since the last Discover that succeeded.
	NewXids []int
}

// Watcher is a Provider that has work to do between calls, or learns of changes by itself.
type Watcher interface {
	// Watch runs beside every other call until ctx ends, and then frees all that the provider
	// holds. It calls changed, which never blocks, to have Discover called soon. If it
	// returns early, the provider is shown as failing, and Watch is called again.
	Watch(ctx context.Context, changed func()) error
}

// Perishable is a Provider whose last good answer does not stand for ever.
type Perishable interface {
	// StaleAfter is the age from which a failure of Discover drops that answer.
	StaleAfter() time.Duration
}

// Recaller is a Provider whose devices may fail so badly that they cannot tell their ids.
type Recaller interface {
	// Recall is called once before any other call, with the devices of the agent's last run.
	// They have their type, id and index, and all their files in MoreFiles. It must not block.
	Recall(devices []Device)
}

// Preparer is a Provider whose devices need more than their files to be used.
type Preparer interface {
	// Prepare is called before a task starts that has some of the provider's devices.
	Prepare(ctx context.Context, task Task) (Preparation, error)
	// Release is called once the task's processes are gone, also if Prepare failed. It may be
	// called more than once, and by a later run of the agent.
	Release(ctx context.Context, task Task) error
}

// Task is one attempt, as one provider sees it.
type Task struct {
	ID schema.AttemptID
	// Devices are those of the provider's that the task has.
	Devices []schema.Device
}

// Preparation is what a task needs to use its devices.
type Preparation struct {
	Env schema.Environment
	// Files are device files that the task may open, beside those of its devices.
	Files []string
	// Mounts and CDIDevices apply only to a task in a container.
	Mounts     []schema.Mount
	CDIDevices []CDIName
	// Notes say what the provider was asked for and cannot give a task.
	Notes []string
}

// CDIName names a device in the Container Device Interface, as in "nvidia.com/gpu=GPU-1a2b".
type CDIName string

// NVIDIAKind begins the CDIName of NVIDIA's GPUs and MIG instances.
const NVIDIAKind = "nvidia.com/gpu"

// PortLister is a Provider that knows which ports are in use.
type PortLister interface {
	// BusyPorts returns the ports that programs on the machine hold now. It must be quick,
	// since the start and the end of a task with ports wait for it.
	BusyPorts(ctx context.Context) (schema.PortSet, error)
}

// Meter is a Provider that measures the whole machine.
type Meter interface {
	// Usage returns the memory in use now, and the CPU in use since the last call.
	Usage(ctx context.Context) (schema.Amount, error)
}
