package view

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/schema"
)

// Nodes returns every node, by name.
func (m Model) Nodes(ctx context.Context) ([]api.Node, error) {
	return read(ctx, m, func(r *Reader) ([]api.Node, error) { return All(r.Scheduler.Nodes(), r.node), nil })
}

// Node returns one node.
func (m Model) Node(ctx context.Context, name schema.NodeName) (api.Node, error) {
	return read(ctx, m, func(r *Reader) (api.Node, error) {
		status, found := r.Scheduler.Node(name)
		if !found {
			return api.Node{}, r.Nodes.NotFound(name)
		}
		return r.node(status), nil
	})
}

// Queues returns every queue, each before its children.
func (m Model) Queues(ctx context.Context) ([]api.Queue, error) {
	return read(ctx, m, func(r *Reader) ([]api.Queue, error) { return r.queues(), nil })
}

func (r *Reader) node(status scheduler.NodeStatus) api.Node {
	var measured nodes.Usage
	if node := r.Nodes.Get(status.Node.Name); node != nil {
		measured = node.Usage
	}
	return api.Node{
		Name: status.Node.Name, State: status.State, Message: status.Message, Simulated: status.Node.Simulated,
		Address: status.Node.Address, Pool: status.Pool, Attributes: copyOf(status.Attributes),
		Capacity: status.Offered, Allocated: status.Allocated, Usage: measured.Machine(), Devices: All(status.Devices, func(device scheduler.DeviceStatus) api.Device { return viewDevice(device, measured) }),
		Providers: append([]schema.ProviderStatus{}, status.Node.Providers...), Confinement: status.Node.Confinement,
		NoImages: status.Node.NoImages, Lacks: All(status.Node.Lacks(), viewLack), Failures: status.Node.Failures,
		Tasks: len(r.Scheduler.AttemptsOn(status.Node.Name)), Drain: status.Node.Drain, DeclaredDrain: r.drainingBlock(status),
		GPUType: status.GPUType, Windows: r.windowsOn(status),
	}
}

func viewLack(feature schema.Feature) api.Lack {
	return api.Lack{Feature: feature, Effect: feature.Without()}
}

func viewDevice(status scheduler.DeviceStatus, measured nodes.Usage) api.Device {
	device := api.Device{Device: status.Device, Excluded: status.Excluded != "", Allocated: status.Allocated, Jobs: append([]schema.JobID{}, status.Jobs...)}
	device.Reason = cmp.Or(device.Reason, status.Excluded)
	device.MemoryUsed, device.Utilization = measured.Device(&status.Device)
	return device
}

// queues adds to each what the configuration makes of a job there.
func (r *Reader) queues() []api.Queue {
	spec, queues := r.Live.Spec, All(r.Scheduler.Queues(), viewQueue)
	defaultQueue := spec.DefaultQueue()
	for index := range queues {
		queue := &queues[index]
		endless := &schema.JobSpec{Queue: queue.Name, TimeLimit: math.MaxInt64}
		queue.Default, queue.DefaultPool = queue.Name == defaultQueue, spec.PoolOf(endless)
		if limit := spec.TimeLimitOf(endless); limit != endless.TimeLimit {
			queue.MaxTimeLimit = limit
		}
	}
	return queues
}

func viewQueue(status scheduler.QueueStatus) api.Queue {
	return api.Queue{
		Name: status.Name, Parent: status.Parent, State: status.State, Share: viewShare(status.Shared),
		RunningJobs: status.RunningJobs, PendingJobs: status.PendingJobs, TotalLimit: status.TotalLimit, Allowance: viewAllowance(status.Allowance),
		Partitions: All(slices.Sorted(maps.Keys(status.Partitions)), func(pool schema.PoolName) api.PartitionShare {
			return api.PartitionShare{Pool: pool, Share: viewShare(status.Partitions[pool])}
		}),
	}
}

func viewShare(share scheduler.Share) api.Share {
	return api.Share{Guarantee: share.Guarantee, Limit: share.Limit, Used: share.Used, Pending: share.Pending, PastUse: share.PastUse}
}

// NodesNamed leaves out a node that a later request of the same round has removed.
func (r *Reader) NodesNamed(names []schema.NodeName) []api.Node {
	views := make([]api.Node, 0, len(names))
	for _, name := range names {
		if status, found := r.Scheduler.Node(name); found {
			views = append(views, r.node(status))
		}
	}
	return views
}

// drainingBlock returns the address of the block that sets drain = true for a node, or "".
func (r *Reader) drainingBlock(status scheduler.NodeStatus) string {
	block, drain := schema.Address{Type: schema.NodeBlock, Name: string(status.Node.Name)}, r.Live.Spec.Nodes[status.Node.Name].Drain
	if drain == nil {
		block, drain = schema.Address{Type: schema.NodePoolBlock, Name: string(status.Pool)}, r.Live.Spec.NodePools[status.Pool].Drain
	}
	if drain == nil || !*drain {
		return ""
	}
	return block.String()
}

// Fleet returns every node as it describes itself, by name.
func (m Model) Fleet(ctx context.Context) ([]schema.Node, error) {
	return read(ctx, m, func(r *Reader) ([]schema.Node, error) { return All(r.Scheduler.Nodes(), viewHardware), nil })
}

// FleetNode returns one node as it describes itself.
func (m Model) FleetNode(ctx context.Context, name schema.NodeName) (schema.Node, error) {
	return read(ctx, m, func(r *Reader) (schema.Node, error) {
		status, found := r.Scheduler.Node(name)
		if !found {
			return schema.Node{}, r.Nodes.NotFound(name)
		}
		return viewHardware(status), nil
	})
}

func viewHardware(status scheduler.NodeStatus) schema.Node {
	node := status.Node
	node.Images = nil
	node.Devices = All(status.Devices, func(each scheduler.DeviceStatus) schema.Device {
		if each.Faulty {
			each.Device.Healthy, each.Device.Reason = false, each.Excluded
		}
		return each.Device
	})
	return node
}
