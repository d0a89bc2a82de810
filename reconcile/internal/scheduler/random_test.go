package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const fpga schema.Resource = "example.com/fpga"

// dice makes small clusters in which jobs contend for everything.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[Item any](d dice, items ...Item) Item { return items[d.IntN(len(items))] }

// sometimes returns one of the items with a chance in percent, and else the zero value.
func sometimes[Item any](d dice, percent int, items ...Item) (item Item) {
	if d.chance(percent) {
		return pick(d, items...)
	}
	return item
}

func minutes(count int) schema.Duration { return schema.Duration(count) * schema.Duration(time.Minute) }

func gpus(count int) schema.Budget {
	return schema.Budget{Each: map[schema.Resource]schema.Portion{schema.GPU: {Quantity: schema.Quantity(count) * schema.Whole}}}
}

func percent(count schema.Percent) schema.Budget {
	return schema.Budget{All: new(count * schema.Everything / 100)}
}

func gpuPercent(count schema.Percent) schema.Budget {
	return schema.Budget{Each: map[schema.Resource]schema.Portion{schema.GPU: {Percent: count * schema.Everything / 100}}}
}

func (d dice) node() schema.Node {
	count := pick(d, 0, 2, 4, 4, 8)
	node := schema.Node{
		Name:       schema.NodeName(fmt.Sprintf("n%d", d.IntN(8))),
		Resources:  schema.Amount{schema.CPU: pick[schema.Quantity](d, 8, 16, 32) * schema.Whole, schema.Memory: 64 << 30},
		Attributes: schema.Attributes{schema.GPUModelAttribute: pick(d, "A100", "A100", "V100")},
		Devices:    devices(schema.GPU, count),
		BusyPorts:  sometimes(d, 20, schema.PortSet{{First: 20001, Last: 20002}}),
	}
	if d.chance(85) {
		node.Attributes["rack"] = pick(d, "r1", "r2", "r3")
	}
	if count > 0 && d.chance(50) {
		joinIslands(&node, count, pick(d, 2, 4))
	}
	if count > 0 && d.chance(15) {
		node.Devices[d.IntN(count)].Healthy = false
	}
	node.Devices = append(devices(fpga, sometimes(d, 30, 1, 2)), node.Devices...)
	return node
}

func (d dice) condition() *schema.Condition {
	attribute, value := schema.AttributeName("rack"), pick(d, "r1", "r2")
	if d.chance(50) {
		attribute, value = schema.GPUModelAttribute, pick(d, "A100", "V100")
	}
	return &schema.Condition{Operator: pick(d, schema.Equal, schema.NotEqual), Attribute: attribute, Operands: []schema.Operand{{Kind: schema.TextOperand, Text: value}}}
}

func (d dice) rule() schema.Placement {
	counted := schema.Neighbours{Scope: pick(d, schema.NodeScope, "rack"), Among: schema.AmongAll}
	if d.chance(60) {
		counted.Tag, counted.Among = pick[schema.Tag](d, "red", "blue"), pick(d, schema.AmongAll, schema.AmongAll, schema.AmongJob, schema.AmongOthers)
	}
	return pick(d,
		schema.Placement{Require: d.condition()},
		schema.Placement{Require: d.condition(), Prefer: d.condition()},
		schema.Placement{Prefer: d.condition()},
		schema.Placement{Same: "rack"},
		schema.Placement{Affinity: []schema.Neighbours{counted}},
		schema.Placement{AntiAffinity: []schema.Neighbours{counted}},
		schema.Placement{Cardinality: []schema.Cardinality{{Neighbours: counted, Min: pick(d, 0, 0, 2), Max: new(pick(d, 1, 2))}}})
}

// spec returns a valid configuration. All have the same leaves, so that any can follow another.
func (d dice) spec() *schema.Spec {
	for {
		spec := schema.NewSpec()
		spec.Cluster.Packing = pick(d, schema.PackNodes, schema.SpreadNodes)
		spec.Cluster.ShareBy = pick(d, schema.Dominant, schema.GPU)
		spec.Cluster.RequestStep = sometimes(d, 20, schema.Amount{schema.CPU: 2 * schema.Whole})
		spec.Cluster.ReserveAfter = pick(d, 0, minutes(1), minutes(5))
		spec.Cluster.Preemption.Enabled, spec.Cluster.Preemption.MinRuntime = d.chance(90), sometimes(d, 25, minutes(2))
		spec.Cluster.Preemption.MaxInGrace = pick(d, schema.Everything/10, schema.Everything)
		spec.DeviceTypes = map[schema.Resource]schema.DeviceType{fpga: {}}
		spec.Placements = map[schema.PlacementName]schema.Placement{"rule": d.rule()}
		d.addPools(spec)
		spec.Queues = map[schema.QueueName]schema.Queue{"parent": d.queue(""), "a": d.queue("parent"), "b": d.queue("parent"), "c": d.queue(""), "d": d.queue("")}
		if len(spec.Validate()) == 0 {
			spec.Canonicalize()
			return spec
		}
	}
}

func (d dice) addPools(spec *schema.Spec) {
	policy := schema.NewGPUPolicy()
	policy.Selection, policy.Sharing = pick(d, schema.SelectByTopology, schema.SelectSpread, schema.SelectByIndex), d.chance(50)
	policy.Allowed = sometimes(d, 30, []schema.GPURef{"0", "1", "id3"})
	spec.GPUPolicies = map[schema.GPUPolicyName]schema.GPUPolicy{"policy": policy}
	spec.PortRanges = map[schema.PortRangeName]schema.PortRange{"few": {Ports: schema.PortSet{{First: 20000, Last: 20006}}, Exclude: schema.PortSet{{First: 20004, Last: 20004}}}}
	settings := func() schema.NodeSettings {
		return schema.NodeSettings{
			Limit: sometimes(d, 30, gpus(3), percent(50)), Reserved: sometimes(d, 20, percent(10)), Drain: sometimes(d, 10, new(true)),
			GPUPolicy: sometimes[schema.GPUPolicyName](d, 40, "policy"), PortRange: sometimes[schema.PortRangeName](d, 50, "few"),
		}
	}
	spec.NodePools = map[schema.PoolName]schema.NodePool{
		"own":     {Hosts: []schema.HostPattern{"n[6-7]"}, Partition: true, NodeSettings: settings()},
		"matched": {Match: d.condition(), NodeSettings: settings()},
	}
	spec.Nodes = map[schema.NodeName]schema.NodeSettings{"n0": settings()}
}

func (d dice) queue(parent schema.QueueName) schema.Queue {
	queue := schema.NewQueue()
	queue.Parent, queue.Weight, queue.Order = parent, pick(d, 1, 1, 2, 0.5), pick(d, schema.FairOrder, schema.FIFOOrder)
	queue.Guarantee = sometimes(d, 70, gpus(2), gpus(4), gpus(8), percent(30), gpuPercent(30), gpuPercent(50))
	queue.Limit = sometimes(d, 25, gpus(6), gpus(10), percent(60))
	queue.UserLimit = sometimes(d, 15, gpus(4), percent(50))
	queue.MaxRunningJobs = sometimes(d, 10, new(2), new(4))
	queue.MaxRequest = sometimes(d, 10, schema.Amount{schema.GPU: 2 * schema.Whole})
	queue.Placements = sometimes(d, 10, []schema.PlacementName{"rule"})
	queue.Preemptible, queue.PreemptByPriority = d.chance(85), d.chance(25)
	if d.chance(5) {
		queue.State = schema.QueuePaused
	}
	if d.chance(40) {
		queue.Partitions = map[schema.PoolName]schema.Partition{"own": {Guarantee: sometimes(d, 50, gpuPercent(30)), Limit: sometimes(d, 30, gpus(4))}}
	}
	return queue
}

// job returns a job that is valid under spec.
func (d dice) job(spec *schema.Spec) schema.JobSpec {
	for {
		job := schema.NewJobSpec()
		job.Command, job.Queue, job.User = []string{"true"}, pick[schema.QueueName](d, "a", "b", "c", "d"), pick[schema.UserName](d, "ann", "bob")
		job.Priority, job.Pool = sometimes(d, 30, 1, 2), sometimes[schema.PoolName](d, 20, "own", "own", "matched")
		job.Resources = schema.Amount{
			schema.CPU: pick[schema.Quantity](d, 1, 1, 2, 6) * schema.Whole,
			schema.GPU: pick[schema.Quantity](d, 0, 300, 500, 1000, 1000, 1000, 2000, 4000),
			fpga:       sometimes[schema.Quantity](d, 8, 1),
		}
		if d.chance(35) {
			job.Replicas, job.Gang, job.MaxParallel = 2+d.IntN(3), d.chance(60), sometimes(d, 20, 1, 2)
		}
		if d.chance(15) {
			job.GPULink = pick(d, schema.NVLinkOnly, schema.SameNUMA)
		}
		job.GPUIndexes = sometimes(d, 8, []int{1}, []int{0, 3})
		job.Ports = sometimes(d, 25,
			map[schema.PortName]schema.PortRequest{"http": {Count: 1}},
			map[schema.PortName]schema.PortRequest{"fixed": {Number: 20003, Count: 1}},
			map[schema.PortName]schema.PortRequest{"block": {Count: 2}, "http": {Count: 1}})
		if d.chance(35) {
			job.Constraints = []schema.Placement{d.rule()}
		}
		job.Tags = sometimes(d, 35, []schema.Tag{"red"}, []schema.Tag{"blue"}, []schema.Tag{"blue", "red"})
		job.TimeLimit, job.MaxWait = sometimes(d, 50, minutes(2), minutes(10), minutes(30)), sometimes(d, 10, new(minutes(0)), new(minutes(5)))
		job.Restart = pick(d, schema.RestartNever, schema.RestartNever, schema.RestartNever, schema.RestartOnFailure, schema.RestartAlways)
		job.OnEvict = pick(d, schema.Requeue, schema.Requeue, schema.FailOnEvict)
		if len(spec.ValidateJob("", &job)) == 0 {
			return job
		}
	}
}
