package schema

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Validate returns every mistake in the spec, in order. It is safe on any decoded JSON.
func (s *Spec) Validate() []Problem {
	v := newValidator(s)
	if count := s.objectCount(); count > MaxObjects {
		v.at(ClusterBlock, "").report("Too many objects", "A configuration declares at most %d objects, and this one has %d.", MaxObjects, count)
		return v.problems
	}
	v.at(ClusterBlock, "").cluster(&s.Cluster)
	v.deviceTypes()
	v.gpuTypes()
	v.windows()
	validateEach(v, GPUPolicyBlock, s.GPUPolicies, place.gpuPolicy)
	validateEach(v, PortRangeBlock, s.PortRanges, place.portRange)
	validateEach(v, NodePoolBlock, s.NodePools, place.nodePool)
	validateEach(v, NodeBlock, s.Nodes, place.nodeSettings)
	validateEach(v, PlacementBlock, s.Placements, place.placement)
	v.groups()
	validateEach(v, QueueBlock, s.Queues, place.queue)
	validateEach(v, JobBlock, s.Jobs, place.declaredJob)
	v.declaredOrder()
	v.restPools()
	v.guarantees()
	v.moves()
	v.removals()
	v.protections()
	v.sensitiveArguments()
	v.outputs()
	return v.sorted()
}

// ValidateJob returns every mistake in one job, given a valid spec. The name may be empty.
// It leaves out what binds submitted jobs alone: a queue's state, max_grace and max_priority.
func (s *Spec) ValidateJob(name JobName, job *JobSpec) []Problem {
	return s.JobValidator()(name, job)
}

// validator collects the problems of one spec.
type validator struct {
	spec   *Spec
	queues map[QueueName]Queue
	// firstChild has an entry for each queue that is no leaf.
	firstChild   map[QueueName]QueueName
	defaultQueue QueueName
	problems     []Problem
	// suggestions bounds the searches for a near name, each of which reads every name.
	suggestions map[Address]string
}

const maxSuggestions = 100

func newValidator(spec *Spec) *validator {
	v := &validator{
		spec: spec, queues: spec.EffectiveQueues(), defaultQueue: spec.DefaultQueue(),
		firstChild: make(map[QueueName]QueueName), suggestions: make(map[Address]string),
	}
	for name, queue := range v.queues {
		if first, found := v.firstChild[queue.Parent]; !found || name < first {
			v.firstChild[queue.Parent] = name
		}
	}
	return v
}

func (v *validator) sorted() []Problem {
	slices.SortFunc(v.problems, compareProblems)
	return slices.Compact(v.problems)
}

// lineage is Spec.Lineage, or nil for a queue that does not hang from the root.
func (v *validator) lineage(name QueueName) []QueueName {
	lineage := v.spec.Lineage(name)
	if len(lineage) == 0 || len(lineage) > maxQueueDepth || v.queues[lineage[len(lineage)-1]].Parent != "" {
		return nil
	}
	return lineage
}

func validateEach[Name ~string, Object any](v *validator, kind BlockType, objects map[Name]Object, validate func(place, *Object)) {
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		at, object := v.at(kind, string(name)), objects[name]
		at.in("name").check("Invalid name", CheckName(name))
		validate(at, &object)
	}
}

func (at place) cluster(cluster *Cluster) {
	at.in("description").text(cluster.Description)
	if cluster.Name != "" {
		at.in("name").check("Invalid name", CheckName(cluster.Name))
	}
	if cluster.DefaultQueue != "" {
		at.in("default_queue").leaf(cluster.DefaultQueue)
	}
	if cluster.ShareBy != Dominant {
		at.in("share_by").resource(cluster.ShareBy, Dominant)
	}
	at.requestRules(cluster)
	chargesMemory := withDefaultRequest(cluster.DefaultRequest)[Memory] > 0 || cluster.DefaultPerGPU[Memory] > 0 || cluster.MinRequest[Memory] > 0
	if cluster.EnforceDefaultRequest && !chargesMemory {
		at.in("enforce_default_request").report("Argument without effect",
			"A job that names no memory is charged none, so there is nothing to enforce. Give default_request some memory, or leave this out.")
	}
	oneOf(at.in("packing"), cluster.Packing, PackNodes, SpreadNodes)
	oneOf(at.in("on_violation"), cluster.OnViolation, KeepViolators, EvictViolators)
	at.in("reserve_after").duration(cluster.ReserveAfter, 0)
	at.in("node_lost_after").duration(cluster.NodeLostAfter, Duration(time.Second))
	at.in("keep_finished").duration(cluster.KeepFinished, 0)
	at.in("keep_usage").duration(cluster.KeepUsage, 0)
	at.in("max_replicas").between(cluster.MaxReplicas, 1, maxReplicas)
	at.in("max_waiting_jobs").between(cluster.MaxWaitingJobs, 1, maxCount)
	at.in("preemption.description").text(cluster.Preemption.Description)
	at.in("preemption.grace").duration(cluster.Preemption.Grace, 0)
	at.in("preemption.min_runtime").duration(cluster.Preemption.MinRuntime, 0)
	at.in("preemption.max_in_grace").percent(cluster.Preemption.MaxInGrace)
	if cluster.Preemption.FairShare && !cluster.Preemption.Enabled {
		at.in("preemption.fair_share").report("Argument without effect", "With enabled = false, no job evicts another. Leave one of the two out.")
	}
	if cluster.FairShare != nil {
		at.in("fair_share.description").text(cluster.FairShare.Description)
		at.in("fair_share.half_life").duration(cluster.FairShare.HalfLife, Duration(time.Minute))
	}
	_, err := cluster.TimeZone.Location()
	at.in("time_zone").check("Invalid time zone", err)
}

func (at place) requestRules(cluster *Cluster) {
	for argument, amount := range map[string]Amount{"default_request": cluster.DefaultRequest, "default_per_gpu": cluster.DefaultPerGPU} {
		for resource, quantity := range amount {
			if key := at.in(argument).in(string(resource)); resource == CPU || resource == Memory {
				key.quantity(resource, quantity, resource.largestOnNode())
			} else {
				key.report("Invalid resource", "%s takes only cpu and memory. Remove %.80q.", argument, resource)
			}
		}
	}
	at.in("min_request").request(cluster.MinRequest)
	at.in("request_step").request(cluster.RequestStep)
	at.in("max_request").amount(cluster.MaxRequest)
	for resource, most := range cluster.MaxRequest {
		if least := cluster.MinRequest[resource]; least > most {
			at.in("min_request").in(string(resource)).report("Minimum above the maximum",
				"min_request is %s, but max_request is %s. Lower the one or raise the other.", resource.describe(least), resource.describe(most))
		}
	}
}

func (v *validator) deviceTypes() {
	for index, name := range slices.Sorted(maps.Keys(v.spec.DeviceTypes)) {
		at := v.at(DeviceTypeBlock, string(name))
		at.in("name").check("Invalid name", CheckDeviceType(name))
		at.in("description").text(v.spec.DeviceTypes[name].Description)
		if index == maxDeviceTypes {
			at.report("Too many device types", "A cluster has at most %d device types, and this one has %d.", maxDeviceTypes, len(v.spec.DeviceTypes))
		}
	}
}

func (v *validator) moves() {
	moved := make(map[QueueName]bool)
	for _, move := range v.spec.Moved {
		at := v.at(MovedBlock, string(move.From))
		at.in("description").text(move.Description)
		at.in("from").check("Invalid name", CheckName(move.From))
		at.in("to").leaf(move.To)
		if move.From == move.To {
			at.in("to").report("Move to the same queue", "from and to both name %s. Name the queue that takes its jobs.", queueAddress(move.To))
		}
		if moved[move.From] {
			at.in("from").report("Queue moved twice", "Two moved blocks have from = %s. Keep one.", queueAddress(move.From))
		}
		moved[move.From] = true
	}
}

// queueAddress spells a queue's address for a sentence, even if its name is invalid.
func queueAddress(name QueueName) string {
	if CheckName(name) != nil {
		return fmt.Sprintf("queue[%.80q]", name)
	}
	return "queue." + string(name)
}
