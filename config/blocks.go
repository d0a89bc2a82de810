package config

import (
	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// put adds the object that b reads to one of the spec's maps.
func put[Name ~string, Object any](b *body, objects *map[Name]Object, value Object) {
	if *objects == nil {
		*objects = make(map[Name]Object)
	}
	(*objects)[Name(b.object.address.Name)] = value
}

func decodeCluster(b *body, spec *schema.Spec) {
	cluster := &spec.Cluster
	argument(b, "description", &cluster.Description, asText)
	argument(b, "name", &cluster.Name, asName)
	argument(b, "remote", &cluster.Remote, asBool)
	argument(b, "default_queue", &cluster.DefaultQueue, asName)
	argument(b, "share_by", &cluster.ShareBy, asText)
	argument(b, "default_request", &cluster.DefaultRequest, asAmount)
	argument(b, "default_per_gpu", &cluster.DefaultPerGPU, asAmount)
	argument(b, "min_request", &cluster.MinRequest, asAmount)
	argument(b, "request_step", &cluster.RequestStep, asAmount)
	argument(b, "max_request", &cluster.MaxRequest, asAmount)
	argument(b, "enforce_default_request", &cluster.EnforceDefaultRequest, asBool)
	argument(b, "packing", &cluster.Packing, asText)
	argument(b, "reserve_after", &cluster.ReserveAfter, asDuration)
	argument(b, "on_violation", &cluster.OnViolation, asText)
	argument(b, "node_lost_after", &cluster.NodeLostAfter, asDuration)
	argument(b, "keep_finished", &cluster.KeepFinished, asDuration)
	argument(b, "keep_usage", &cluster.KeepUsage, asDuration)
	argument(b, "max_replicas", &cluster.MaxReplicas, asWhole)
	argument(b, "max_waiting_jobs", &cluster.MaxWaitingJobs, asWhole)
	argument(b, "time_zone", &cluster.TimeZone, asName)
	readFairShare(b, cluster)
	b.nested(nestedBlock{name: "preemption", read: func(b *body, _ string) {
		b.claim("")
		argument(b, "description", &cluster.Preemption.Description, asText)
		argument(b, "enabled", &cluster.Preemption.Enabled, asBool)
		argument(b, "grace", &cluster.Preemption.Grace, asDuration)
		argument(b, "min_runtime", &cluster.Preemption.MinRuntime, asDuration)
		argument(b, "max_in_grace", &cluster.Preemption.MaxInGrace, asPercent)
		argument(b, "fair_share", &cluster.Preemption.FairShare, asBool)
	}})
}

func decodeDeviceType(b *body, spec *schema.Spec) {
	var deviceType schema.DeviceType
	argument(b, "description", &deviceType.Description, asText)
	put(b, &spec.DeviceTypes, deviceType)
}

func decodeGPUPolicy(b *body, spec *schema.Spec) {
	policy := schema.NewGPUPolicy()
	argument(b, "description", &policy.Description, asText)
	argument(b, "selection", &policy.Selection, asText)
	argument(b, "allowed", &policy.Allowed, listOf(asText[schema.GPURef]))
	argument(b, "sharing", &policy.Sharing, asBool)
	argument(b, "exclude_ecc_errors", &policy.ExcludeECCErrors, asBool)
	argument(b, "ignore_xids", &policy.IgnoreXids, listOf(asWhole))
	argument(b, "exclude_ownerless", &policy.ExcludeOwnerless, asBool)
	argument(b, "ownerless_memory", &policy.OwnerlessMemory, asMemory)
	put(b, &spec.GPUPolicies, policy)
}

func decodePortRange(b *body, spec *schema.Spec) {
	var ports schema.PortRange
	argument(b, "description", &ports.Description, asText)
	argument(b, "ports", &ports.Ports, asPorts)
	argument(b, "exclude", &ports.Exclude, asPorts)
	put(b, &spec.PortRanges, ports)
}

func decodeNodePool(b *body, spec *schema.Spec) {
	pool := schema.NodePool{NodeSettings: readNodeSettings(b)}
	pool.Hosts, pool.Match = readNodes(b)
	argument(b, "partition", &pool.Partition, asBool)
	put(b, &spec.NodePools, pool)
}

// readNodes reads the two arguments that choose a block's nodes.
func readNodes(b *body) (hosts []schema.HostPattern, match *schema.Condition) {
	argument(b, "hosts", &hosts, listOf(asText[schema.HostPattern]))
	match = b.condition("match")
	if hosts != nil && len(hosts) == 0 && match == nil {
		// A list that happens to be empty names no node. It must not stand for all.
		match = new(constant(false))
	}
	return hosts, match
}

func decodeNode(b *body, spec *schema.Spec) { put(b, &spec.Nodes, readNodeSettings(b)) }

func readNodeSettings(b *body) (settings schema.NodeSettings) {
	argument(b, "description", &settings.Description, asText)
	argument(b, "limit", &settings.Limit, asBudget)
	argument(b, "reserved", &settings.Reserved, asBudget)
	argument(b, "expect", &settings.Expect, asAmount)
	argument(b, "attributes", &settings.Attributes, asTexts)
	argument(b, "gpu_policy", &settings.GPUPolicy, asName)
	argument(b, "port_range", &settings.PortRange, asName)
	argument(b, "drain", &settings.Drain, pointerTo(asBool))
	return settings
}

func decodePlacement(b *body, spec *schema.Spec) { put(b, &spec.Placements, readPlacement(b)) }

func readPlacement(b *body) (rule schema.Placement) {
	argument(b, "description", &rule.Description, asText)
	rule.Require, rule.Prefer = b.condition("require"), b.condition("prefer")
	argument(b, "same", &rule.Same, asName)
	rule.Affinity = repeated(b, "affinity", readNeighbours)
	rule.AntiAffinity = repeated(b, "anti_affinity", readNeighbours)
	rule.Cardinality = repeated(b, "cardinality", func(b *body) schema.Cardinality {
		cardinality := schema.Cardinality{Neighbours: readNeighbours(b)}
		argument(b, "min", &cardinality.Min, asWhole)
		argument(b, "max", &cardinality.Max, pointerTo(asWhole))
		return cardinality
	})
	return rule
}

func readNeighbours(b *body) schema.Neighbours {
	neighbours := schema.Neighbours{Scope: schema.NodeScope, Among: schema.AmongAll}
	argument(b, "description", &neighbours.Description, asText)
	argument(b, "tag", &neighbours.Tag, asName)
	argument(b, "scope", &neighbours.Scope, asText)
	argument(b, "among", &neighbours.Among, asText)
	return neighbours
}

func decodeGroup(b *body, spec *schema.Spec) {
	var group schema.Group
	argument(b, "description", &group.Description, asText)
	argument(b, "members", &group.Members, listOf(asText[schema.UserName]))
	put(b, &spec.Groups, group)
}

func decodeQueue(b *body, spec *schema.Spec) {
	queue := schema.NewQueue()
	argument(b, "description", &queue.Description, asText)
	argument(b, "parent", &queue.Parent, asName)
	argument(b, "guarantee", &queue.Guarantee, asBudget)
	argument(b, "limit", &queue.Limit, asBudget)
	argument(b, "total_limit", &queue.TotalLimit, asBudget)
	argument(b, "weight", &queue.Weight, asFraction)
	argument(b, "order", &queue.Order, asText)
	argument(b, "user_limit", &queue.UserLimit, asBudget)
	argument(b, "soft_user_limit", &queue.SoftUserLimit, asBool)
	argument(b, "max_request", &queue.MaxRequest, asAmount)
	argument(b, "max_running_jobs", &queue.MaxRunningJobs, pointerTo(asWhole))
	argument(b, "default_time_limit", &queue.DefaultTimeLimit, asTimeLimit)
	argument(b, "max_time_limit", &queue.MaxTimeLimit, asTimeLimit)
	argument(b, "max_grace", &queue.MaxGrace, asDuration)
	argument(b, "max_priority", &queue.MaxPriority, asWhole)
	argument(b, "preemptible", &queue.Preemptible, asBool)
	argument(b, "preempt_by_priority", &queue.PreemptByPriority, asBool)
	argument(b, "min_runtime", &queue.MinRuntime, pointerTo(asDuration))
	argument(b, "default_pool", &queue.DefaultPool, asName)
	argument(b, "placement", &queue.Placements, listOf(asText[schema.PlacementName]))
	argument(b, "submit", &queue.Submit, listOf(asText[schema.Submitter]))
	argument(b, "admins", &queue.Admins, listOf(asText[schema.Submitter]))
	argument(b, "state", &queue.State, asText)
	queue.Partitions = readPartitions(b)
	readAllowance(b, &queue)
	readIdleGPU(b, &queue)
	put(b, &spec.Queues, queue)
}

func readPartitions(b *body) map[schema.PoolName]schema.Partition {
	partitions := make(map[schema.PoolName]schema.Partition)
	b.nested(nestedBlock{name: "partition", read: func(b *body, _ string) {
		var pool schema.PoolName
		argument(b, "pool", &pool, asName)
		counts := pool != "" && b.claim(string(pool))
		var partition schema.Partition
		argument(b, "description", &partition.Description, asText)
		argument(b, "guarantee", &partition.Guarantee, asBudget)
		argument(b, "limit", &partition.Limit, asBudget)
		b.finish()
		if counts {
			partitions[pool] = partition
		} else if pool == "" {
			b.missing("pool")
		}
	}})
	return partitions
}

func decodeMoved(b *body, spec *schema.Spec) {
	var move schema.Moved
	argument(b, "description", &move.Description, asText)
	argument(b, "to", &move.To, asName)
	if from := b.block.Body.Attributes["from"]; from != nil && eval.Root(from.Expr) == string(schema.QueueBlock) && !b.dry {
		b.attribute("from")
		move.From = schema.QueueName(b.formerName(from.Expr))
	} else {
		argument(b, "from", &move.From, asName)
	}
	b.finish()
	switch {
	case move.From == "":
		b.missing("from")
	case move.To == "":
		b.missing("to")
	default:
		b.object.address.Name = string(move.From)
		b.registry.objects[b.object.address] = b.object
		spec.Moved = append(spec.Moved, move)
	}
}

func decodeJob(b *body, spec *schema.Spec) {
	job := schema.NewJobSpec()
	job.Workdir = b.workdir
	argument(b, "description", &job.Description, asText)
	argument(b, "queue", &job.Queue, asName)
	argument(b, "user", &job.User, asName)
	argument(b, "priority", &job.Priority, asWhole)
	argument(b, "tags", &job.Tags, listOf(asText[schema.Tag]))
	argument(b, "command", &job.Command, listOf(asText[string]))
	argument(b, "env", &job.Env, asTexts)
	argument(b, "env_file", &job.EnvFile, asText)
	argument(b, "workdir", &job.Workdir, asText)
	argument(b, "image", &job.Image, asText)
	argument(b, "output", &job.Output, asText)
	argument(b, "error", &job.Error, asText)
	argument(b, "indexes", &job.Indexes, asIndexes)
	job.SetIndexes(job.Indexes)
	argument(b, "paused", &job.Paused, asBool)
	argument(b, "replicas", &job.Replicas, asWhole)
	argument(b, "gang", &job.Gang, asBool)
	argument(b, "max_parallel", &job.MaxParallel, asPositive)
	argument(b, "resources", &job.Resources, asAmount)
	argument(b, "gpu_indexes", &job.GPUIndexes, listOf(asWhole))
	argument(b, "gpu_types", &job.GPUTypes, listOf(asName[schema.GPUTypeName]))
	argument(b, "gpu_memory", &job.GPUMemory, asMemory)
	argument(b, "gpu_link", &job.GPULink, asText)
	argument(b, "pool", &job.Pool, asName)
	argument(b, "placement", &job.Placements, listOf(asText[schema.PlacementName]))
	argument(b, "time_limit", &job.TimeLimit, asTimeLimit)
	readOrder(b, &job)
	argument(b, "max_wait", &job.MaxWait, pointerTo(asDuration))
	argument(b, "grace", &job.Grace, pointerTo(asDuration))
	argument(b, "on_evict", &job.OnEvict, asText)
	argument(b, "on_lost", &job.OnLost, asText)
	argument(b, "restart", &job.Restart, asText)
	argument(b, "max_restarts", &job.MaxRestarts, asWhole)
	argument(b, "stop_signal", &job.StopSignal, asText)
	argument(b, "warn", &job.Warn, asText)
	argument(b, "on_time_limit", &job.OnTimeLimit, asText)
	argument(b, "can_submit", &job.CanSubmit, asBool)
	job.Ports, job.Constraints = readPorts(b), repeated(b, "constraint", readPlacement)
	job.Mounts = repeated(b, "mount", readMount)
	readService(b, &job)
	readLayout(b, &job)
	put(b, &spec.Jobs, job)
}

func readMount(b *body) (mount schema.Mount) {
	argument(b, "description", &mount.Description, asText)
	argument(b, "source", &mount.Source, asText)
	argument(b, "target", &mount.Target, asText)
	argument(b, "read_only", &mount.ReadOnly, asBool)
	return mount
}

func readPorts(b *body) map[schema.PortName]schema.PortRequest {
	ports := make(map[schema.PortName]schema.PortRequest)
	b.nested(nestedBlock{name: "port", labelled: true, read: func(b *body, name string) {
		counts, port := b.claim(name), schema.PortRequest{Count: 1}
		argument(b, "description", &port.Description, asText)
		argument(b, "number", &port.Number, asPositive)
		argument(b, "count", &port.Count, asPositive)
		if counts {
			ports[schema.PortName(name)] = port
		}
	}})
	if len(ports) == 0 {
		return nil
	}
	return ports
}
