// Package dice makes small random clusters for tests, in which jobs contend for everything.
package dice

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const fpga schema.Resource = "example.com/fpga"

// Dice gives the same values for the same seed.
type Dice struct {
	*rand.Rand
	sharing sharing
}

// New returns dice with a seed.
func New(seed int) Dice { return Dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))} }

// Chance is true with a chance in percent.
func (d Dice) Chance(percent int) bool { return d.IntN(100) < percent }

// Pick returns one of the items.
func Pick[Item any](d Dice, items ...Item) Item { return items[d.IntN(len(items))] }

// Sometimes returns one of the items with a chance in percent, and else the zero value.
func Sometimes[Item any](d Dice, percent int, items ...Item) (item Item) {
	if d.Chance(percent) {
		return Pick(d, items...)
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

// Node returns a valid node, with one of eight names.
func (d Dice) Node() schema.Node {
	count := Pick(d, 0, 2, 4, 4, 8)
	node := schema.Node{
		Name:       schema.NodeName(fmt.Sprintf("n%d", d.IntN(8))),
		Resources:  schema.Amount{schema.CPU: Pick[schema.Quantity](d, 8, 16, 32) * schema.Whole, schema.Memory: 64 << 30},
		Attributes: schema.Attributes{schema.GPUModelAttribute: Pick(d, "A100", "A100", "V100")},
		Devices:    Devices(schema.GPU, count),
		Features:   []schema.Feature{schema.FeatureRoles},
		BusyPorts:  Sometimes(d, 20, schema.PortSet{{First: 20001, Last: 20002}}),
	}
	if d.Chance(85) {
		node.Attributes["rack"] = Pick(d, "r1", "r2", "r3")
	}
	if count > 0 && d.Chance(50) {
		JoinIslands(&node, count, Pick(d, 2, 4))
	}
	if count > 0 && d.Chance(15) {
		gpu := &node.Devices[d.IntN(count)]
		gpu.Healthy, gpu.ECCErrors, gpu.Xids = d.Chance(60), d.Chance(40), Sometimes(d, 50, []int{94}, []int{79, 94})
		gpu.Lost = !gpu.Healthy && d.Chance(50)
	}
	node.Devices = append(Devices(fpga, Sometimes(d, 30, 1, 2)), node.Devices...)
	d.addGPUMemory(&node)
	return node
}

func (d Dice) condition() *schema.Condition {
	attribute, value := schema.AttributeName("rack"), Pick(d, "r1", "r2")
	if d.Chance(50) {
		attribute, value = schema.GPUModelAttribute, Pick(d, "A100", "V100")
	}
	return &schema.Condition{Operator: Pick(d, schema.Equal, schema.NotEqual), Attribute: attribute, Operands: []schema.Operand{{Kind: schema.TextOperand, Text: value}}}
}

func (d Dice) rule() schema.Placement {
	counted := schema.Neighbours{Scope: Pick(d, schema.NodeScope, "rack"), Among: schema.AmongAll}
	if d.Chance(60) {
		counted.Tag, counted.Among = Pick[schema.Tag](d, "red", "blue"), Pick(d, schema.AmongAll, schema.AmongAll, schema.AmongJob, schema.AmongOthers)
	}
	return Pick(d,
		schema.Placement{Require: d.condition()},
		schema.Placement{Require: d.condition(), Prefer: d.condition()},
		schema.Placement{Prefer: d.condition()},
		schema.Placement{Same: "rack"},
		schema.Placement{Affinity: []schema.Neighbours{counted}},
		schema.Placement{AntiAffinity: []schema.Neighbours{counted}},
		schema.Placement{Cardinality: []schema.Cardinality{{Neighbours: counted, Min: Pick(d, 0, 0, 2), Max: new(Pick(d, 1, 2))}}})
}

// Spec returns a valid configuration. All have the same leaves, so that any can follow another.
func (d Dice) Spec() *schema.Spec {
	for {
		spec := schema.NewSpec()
		spec.Cluster.Packing = Pick(d, schema.PackNodes, schema.SpreadNodes)
		spec.Cluster.ShareBy = Pick(d, schema.Dominant, schema.GPU)
		spec.Cluster.RequestStep = Sometimes(d, 20, schema.Amount{schema.CPU: 2 * schema.Whole})
		spec.Cluster.ReserveAfter = Pick(d, 0, minutes(1), minutes(5))
		spec.Cluster.Preemption.Enabled, spec.Cluster.Preemption.MinRuntime = d.Chance(90), Sometimes(d, 25, minutes(2))
		spec.Cluster.Preemption.MaxInGrace = Pick(d, schema.Everything/10, schema.Everything)
		spec.Cluster.OnViolation = Pick(d, schema.KeepViolators, schema.EvictViolators)
		spec.DeviceTypes = map[schema.Resource]schema.DeviceType{fpga: {}}
		spec.Placements = map[schema.PlacementName]schema.Placement{"rule": d.rule()}
		d.addPools(spec)
		spec.Queues = map[schema.QueueName]schema.Queue{"parent": d.queue(""), "a": d.queue("parent"), "b": d.queue("parent"), "c": d.queue(""), "d": d.queue("")}
		d.addSharing(spec)
		if len(spec.Validate()) == 0 {
			spec.Canonicalize()
			return spec
		}
	}
}

func (d Dice) addPools(spec *schema.Spec) {
	policy := schema.NewGPUPolicy()
	policy.Selection, policy.Sharing = Pick(d, schema.SelectByTopology, schema.SelectSpread, schema.SelectByIndex), d.Chance(50)
	policy.ExcludeECCErrors = d.Chance(50)
	policy.Allowed = Sometimes(d, 30, []schema.GPURef{"0", "1", "id3"})
	spec.GPUPolicies = map[schema.GPUPolicyName]schema.GPUPolicy{"policy": policy}
	spec.PortRanges = map[schema.PortRangeName]schema.PortRange{"few": {Ports: schema.PortSet{{First: 20000, Last: 20006}}, Exclude: schema.PortSet{{First: 20004, Last: 20004}}}}
	settings := func() schema.NodeSettings {
		return schema.NodeSettings{
			Limit: Sometimes(d, 30, gpus(3), percent(50)), Reserved: Sometimes(d, 20, percent(10)), Drain: Sometimes(d, 10, new(true)),
			GPUPolicy: Sometimes[schema.GPUPolicyName](d, 40, "policy"), PortRange: Sometimes[schema.PortRangeName](d, 50, "few"),
		}
	}
	spec.NodePools = map[schema.PoolName]schema.NodePool{
		"own":     {Hosts: []schema.HostPattern{"n[6-7]"}, Partition: true, NodeSettings: settings()},
		"matched": {Match: d.condition(), NodeSettings: settings()},
	}
	spec.Nodes = map[schema.NodeName]schema.NodeSettings{"n0": settings()}
}

func (d Dice) queue(parent schema.QueueName) schema.Queue {
	queue := schema.NewQueue()
	queue.Parent, queue.Weight, queue.Order = parent, Pick(d, 1, 1, 2, 0.5), Pick(d, schema.FairOrder, schema.FIFOOrder)
	queue.Guarantee = Sometimes(d, 70, gpus(2), gpus(4), gpus(8), percent(30), gpuPercent(30), gpuPercent(50))
	queue.Limit = Sometimes(d, 25, gpus(6), gpus(10), percent(60))
	queue.UserLimit = Sometimes(d, 15, gpus(4), percent(50))
	queue.SoftUserLimit = !queue.UserLimit.IsZero() && queue.Order == schema.FIFOOrder // No new throw, so each seed keeps its cluster.
	queue.MaxRunningJobs = Sometimes(d, 10, new(2), new(4))
	queue.MaxRequest = Sometimes(d, 10, schema.Amount{schema.GPU: 2 * schema.Whole})
	queue.Placements = Sometimes(d, 10, []schema.PlacementName{"rule"})
	queue.DefaultTimeLimit, queue.MaxPriority = Sometimes(d, 15, minutes(5), minutes(20)), 2
	queue.Preemptible, queue.PreemptByPriority = d.Chance(85), d.Chance(25)
	if d.Chance(5) {
		queue.State = schema.QueuePaused
	}
	if d.Chance(40) {
		queue.Partitions = map[schema.PoolName]schema.Partition{"own": {Guarantee: Sometimes(d, 50, gpuPercent(30)), Limit: Sometimes(d, 30, gpus(4))}}
	}
	return queue
}

// Job returns a job that is valid under spec.
func (d Dice) Job(spec *schema.Spec) schema.JobSpec {
	for {
		job := schema.NewJobSpec()
		job.Command, job.Queue, job.User = []string{"true"}, Pick[schema.QueueName](d, "a", "b", "c", "d"), Pick[schema.UserName](d, "ann", "bob")
		job.Priority, job.Pool = Sometimes(d, 30, 1, 2), Sometimes[schema.PoolName](d, 20, "own", "own", "matched")
		job.Resources = schema.Amount{
			schema.CPU: Pick[schema.Quantity](d, 1, 1, 2, 6) * schema.Whole,
			schema.GPU: Pick[schema.Quantity](d, 0, 300, 500, 1000, 1000, 1000, 2000, 4000),
			fpga:       Sometimes[schema.Quantity](d, 8, 1),
		}
		if d.Chance(35) {
			job.Replicas, job.Gang, job.MaxParallel = 2+d.IntN(3), d.Chance(60), Sometimes(d, 20, 1, 2)
		}
		if d.Chance(15) {
			job.GPULink = Pick(d, schema.NVLinkOnly, schema.SameNUMA)
		}
		job.GPUIndexes = Sometimes(d, 8, []int{1}, []int{0, 3})
		job.Ports = Sometimes(d, 25,
			map[schema.PortName]schema.PortRequest{"http": {Count: 1}},
			map[schema.PortName]schema.PortRequest{"fixed": {Number: 20003, Count: 1}},
			map[schema.PortName]schema.PortRequest{"block": {Count: 2}, "http": {Count: 1}})
		if d.Chance(35) {
			job.Constraints = []schema.Placement{d.rule()}
		}
		job.Tags = Sometimes(d, 35, []schema.Tag{"red"}, []schema.Tag{"blue"}, []schema.Tag{"blue", "red"})
		job.TimeLimit, job.MaxWait = Sometimes(d, 50, minutes(2), minutes(10), minutes(30)), Sometimes(d, 10, new(minutes(0)), new(minutes(5)))
		job.Restart = Pick(d, schema.RestartNever, schema.RestartNever, schema.RestartNever, schema.RestartOnFailure, schema.RestartAlways)
		job.OnEvict = Pick(d, schema.Requeue, schema.Requeue, schema.FailOnEvict)
		d.addGPUWishes(&job)
		if len(spec.ValidateJob("", &job)) == 0 {
			return job
		}
	}
}

// Devices returns healthy devices of one kind.
func Devices(kind schema.Resource, count int) []schema.Device {
	list := make([]schema.Device, count)
	for index := range list {
		list[index] = schema.Device{Type: kind, ID: schema.DeviceID(fmt.Sprintf("id%d", index)), Index: index, Healthy: true}
	}
	return list
}

// JoinIslands makes each run of so many GPUs an NVLink island on a NUMA node of its own.
func JoinIslands(node *schema.Node, gpus, size int) {
	node.GPULinks = make([][]schema.Link, gpus)
	for row := range gpus {
		node.GPULinks[row] = make([]schema.Link, gpus)
		for column := range gpus {
			if node.GPULinks[row][column] = schema.LinkAcrossSockets; row/size == column/size {
				node.GPULinks[row][column] = schema.LinkNVLink
			}
		}
		node.GPULinks[row][row] = schema.LinkUnknown
		node.Devices[row].NUMANode = new(row / size)
	}
}
