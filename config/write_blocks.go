package config

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// writeObjects returns the source of each of a spec's blocks.
func writeObjects(spec *schema.Spec) []string {
	file := &draft{spec: spec}
	file.blockUnlessEmpty(string(schema.ClusterBlock), func(d *draft) {
		d.address = schema.Address{Type: schema.ClusterBlock}
		d.cluster(spec.Cluster)
		d.lifecycle()
	})
	objects(file, schema.DeviceTypeBlock, spec.DeviceTypes, (*draft).deviceType)
	objects(file, schema.GPUTypeBlock, spec.GPUTypes, (*draft).gpuType)
	objects(file, schema.GPUPolicyBlock, spec.GPUPolicies, (*draft).gpuPolicy)
	objects(file, schema.PortRangeBlock, spec.PortRanges, (*draft).portRange)
	objects(file, schema.NodePoolBlock, spec.NodePools, (*draft).nodePool)
	objects(file, schema.NodeBlock, spec.Nodes, (*draft).node)
	objects(file, schema.PlacementBlock, spec.Placements, (*draft).placement)
	objects(file, schema.GroupBlock, spec.Groups, (*draft).group)
	for _, name := range inTreeOrder(spec) {
		file.object(schema.QueueBlock, string(name), func(d *draft) { d.queue(spec.Queues[name]) })
	}
	objects(file, schema.MaintenanceBlock, spec.Maintenance, (*draft).window)
	objects(file, schema.ReservationBlock, spec.Reservations, (*draft).booking)
	unlabelled(file, string(schema.MovedBlock), spec.Moved, (*draft).moved)
	objects(file, schema.JobBlock, spec.Jobs, (*draft).job)
	unlabelled(file, string(schema.RemovedBlock), spec.Removed, (*draft).removed)
	labelled(file, string(schema.OutputBlock), spec.Outputs, (*draft).output)
	return file.blocks
}

// inTreeOrder puts each queue before its children, and siblings by name.
func inTreeOrder(spec *schema.Spec) []schema.QueueName {
	paths := make(map[schema.QueueName][]schema.QueueName, len(spec.Queues))
	for name := range spec.Queues {
		paths[name] = spec.Lineage(name)
		slices.Reverse(paths[name])
	}
	return slices.SortedFunc(maps.Keys(paths), func(a, b schema.QueueName) int { return slices.Compare(paths[a], paths[b]) })
}

func (d *draft) cluster(cluster schema.Cluster) {
	usual := schema.NewCluster()
	request := maps.Clone(cluster.DefaultRequest)
	maps.DeleteFunc(request, func(resource schema.Resource, quantity schema.Quantity) bool {
		return quantity == usual.DefaultRequest[resource]
	})
	d.description(cluster.Description)
	set(d, "name", cluster.Name, "", ofText)
	set(d, "remote", cluster.Remote, usual.Remote, ofBool)
	set(d, "default_queue", cluster.DefaultQueue, "", d.ofQueue)
	set(d, "share_by", cluster.ShareBy, usual.ShareBy, ofText)
	d.amount("default_request", request)
	d.amount("default_per_gpu", cluster.DefaultPerGPU)
	d.amount("min_request", cluster.MinRequest)
	d.amount("request_step", cluster.RequestStep)
	d.amount("max_request", cluster.MaxRequest)
	set(d, "enforce_default_request", cluster.EnforceDefaultRequest, usual.EnforceDefaultRequest, ofBool)
	set(d, "packing", cluster.Packing, usual.Packing, ofText)
	set(d, "reserve_after", cluster.ReserveAfter, usual.ReserveAfter, ofStringer)
	set(d, "on_violation", cluster.OnViolation, usual.OnViolation, ofText)
	set(d, "node_lost_after", cluster.NodeLostAfter, usual.NodeLostAfter, ofStringer)
	set(d, "keep_finished", cluster.KeepFinished, usual.KeepFinished, ofStringer)
	set(d, "keep_usage", cluster.KeepUsage, usual.KeepUsage, ofStringer)
	set(d, "max_replicas", cluster.MaxReplicas, usual.MaxReplicas, ofWhole)
	set(d, "max_waiting_jobs", cluster.MaxWaitingJobs, usual.MaxWaitingJobs, ofWhole)
	set(d, "time_zone", cluster.TimeZone, "", ofText)
	d.fairShare(cluster.FairShare)
	d.blockUnlessEmpty("preemption", func(d *draft) {
		preemption, usual := cluster.Preemption, usual.Preemption
		d.description(preemption.Description)
		set(d, "enabled", preemption.Enabled, usual.Enabled, ofBool)
		set(d, "grace", preemption.Grace, usual.Grace, ofStringer)
		set(d, "min_runtime", preemption.MinRuntime, usual.MinRuntime, ofStringer)
		set(d, "max_in_grace", preemption.MaxInGrace, usual.MaxInGrace, ofStringer)
		set(d, "fair_share", preemption.FairShare, false, ofBool)
	})
}

func (d *draft) deviceType(deviceType schema.DeviceType) {
	d.description(deviceType.Description)
}

func (d *draft) gpuPolicy(policy schema.GPUPolicy) {
	usual := schema.NewGPUPolicy()
	d.description(policy.Description)
	set(d, "selection", policy.Selection, usual.Selection, ofText)
	if policy.Allowed != nil {
		d.argument("allowed", ofList(policy.Allowed, ofWholeOrText))
	}
	set(d, "sharing", policy.Sharing, usual.Sharing, ofBool)
	set(d, "exclude_ecc_errors", policy.ExcludeECCErrors, usual.ExcludeECCErrors, ofBool)
	if !slices.Equal(policy.IgnoreXids, usual.IgnoreXids) {
		d.argument("ignore_xids", ofList(policy.IgnoreXids, ofWhole))
	}
	set(d, "exclude_ownerless", policy.ExcludeOwnerless, usual.ExcludeOwnerless, ofBool)
	set(d, "ownerless_memory", policy.OwnerlessMemory, usual.OwnerlessMemory, ofMemory)
}

func (d *draft) portRange(ports schema.PortRange) {
	d.description(ports.Description)
	setList(d, "ports", ports.Ports.Texts(), ofWholeOrText)
	setList(d, "exclude", ports.Exclude.Texts(), ofWholeOrText)
}

func (d *draft) nodePool(pool schema.NodePool) {
	d.description(pool.Description)
	setList(d, "hosts", pool.Hosts, ofText)
	setOptional(d, "match", pool.Match, schema.Condition.String)
	set(d, "partition", pool.Partition, false, ofBool)
	d.nodeSettings(pool.NodeSettings)
}

func (d *draft) node(settings schema.NodeSettings) {
	d.description(settings.Description)
	d.nodeSettings(settings)
}

func (d *draft) nodeSettings(settings schema.NodeSettings) {
	d.budget("limit", settings.Limit)
	d.budget("reserved", settings.Reserved)
	d.amount("expect", settings.Expect)
	setTexts(d, "attributes", settings.Attributes)
	set(d, "gpu_policy", settings.GPUPolicy, "", referenceTo[schema.GPUPolicyName](schema.GPUPolicyBlock))
	set(d, "port_range", settings.PortRange, "", referenceTo[schema.PortRangeName](schema.PortRangeBlock))
	setOptional(d, "drain", settings.Drain, ofBool)
}

func (d *draft) placement(rule schema.Placement) {
	d.description(rule.Description)
	setOptional(d, "require", rule.Require, schema.Condition.String)
	setOptional(d, "prefer", rule.Prefer, schema.Condition.String)
	set(d, "same", rule.Same, "", ofText)
	unlabelled(d, "affinity", rule.Affinity, (*draft).neighbours)
	unlabelled(d, "anti_affinity", rule.AntiAffinity, (*draft).neighbours)
	unlabelled(d, "cardinality", rule.Cardinality, func(d *draft, cardinality schema.Cardinality) {
		d.neighbours(cardinality.Neighbours)
		set(d, "min", cardinality.Min, 0, ofWhole)
		setOptional(d, "max", cardinality.Max, ofWhole)
	})
}

func (d *draft) neighbours(neighbours schema.Neighbours) {
	d.description(neighbours.Description)
	set(d, "tag", neighbours.Tag, "", ofText)
	set(d, "scope", neighbours.Scope, schema.NodeScope, ofText)
	set(d, "among", neighbours.Among, schema.AmongAll, ofText)
}

func (d *draft) group(group schema.Group) {
	d.description(group.Description)
	d.argument("members", ofList(group.Members, ofText))
}

// ofUserOrGroup writes a group as a reference if a block declares it.
func (d *draft) ofUserOrGroup(entry schema.Submitter) string {
	name, isGroup := entry.Group()
	if _, isDeclared := d.spec.Groups[name]; isGroup && isDeclared {
		return referenceTo[schema.GroupName](schema.GroupBlock)(name)
	}
	return ofText(entry)
}

func (d *draft) queue(queue schema.Queue) {
	usual := schema.NewQueue()
	d.description(queue.Description)
	set(d, "parent", queue.Parent, "", d.ofQueue)
	d.budget("guarantee", queue.Guarantee)
	d.budget("limit", queue.Limit)
	d.budget("total_limit", queue.TotalLimit)
	set(d, "weight", queue.Weight, usual.Weight, ofFraction)
	set(d, "order", queue.Order, usual.Order, ofText)
	d.budget("user_limit", queue.UserLimit)
	set(d, "soft_user_limit", queue.SoftUserLimit, usual.SoftUserLimit, ofBool)
	d.amount("max_request", queue.MaxRequest)
	setOptional(d, "max_running_jobs", queue.MaxRunningJobs, ofWhole)
	set(d, "default_time_limit", queue.DefaultTimeLimit, 0, ofStringer)
	set(d, "max_time_limit", queue.MaxTimeLimit, 0, ofStringer)
	set(d, "max_grace", queue.MaxGrace, usual.MaxGrace, ofStringer)
	set(d, "max_priority", queue.MaxPriority, usual.MaxPriority, ofWhole)
	set(d, "preemptible", queue.Preemptible, usual.Preemptible, ofBool)
	set(d, "preempt_by_priority", queue.PreemptByPriority, usual.PreemptByPriority, ofBool)
	setOptional(d, "min_runtime", queue.MinRuntime, ofStringer)
	set(d, "default_pool", queue.DefaultPool, "", ofPool)
	setList(d, "placement", queue.Placements, ofPlacement)
	if queue.Submit != nil {
		d.argument("submit", ofList(queue.Submit, d.ofUserOrGroup))
	}
	setList(d, "admins", queue.Admins, d.ofUserOrGroup)
	set(d, "state", queue.State, usual.State, ofText)
	d.allowance(queue.Allowance)
	d.idleGPU(queue.IdleGPU)
	for _, pool := range slices.Sorted(maps.Keys(queue.Partitions)) {
		d.block("partition", func(d *draft) {
			partition := queue.Partitions[pool]
			d.description(partition.Description)
			d.argument("pool", ofPool(pool))
			d.budget("guarantee", partition.Guarantee)
			d.budget("limit", partition.Limit)
		})
	}
}

func (d *draft) moved(move schema.Moved) {
	d.description(move.Description)
	d.argument("from", referenceTo[schema.QueueName](schema.QueueBlock)(move.From))
	d.argument("to", d.ofQueue(move.To))
}

func (d *draft) removed(name schema.JobName) {
	d.argument("from", referenceTo[schema.JobName](schema.JobBlock)(name))
}

func (d *draft) job(job schema.JobSpec) {
	usual, resources := schema.NewJobSpec(), maps.Clone(job.Resources)
	if len(job.GPUIndexes) > 0 {
		delete(resources, schema.GPU)
	}
	d.description(job.Description)
	set(d, "queue", job.Queue, "", d.ofQueue)
	set(d, "user", job.User, "", ofText)
	set(d, "priority", job.Priority, usual.Priority, ofWhole)
	setList(d, "tags", job.Tags, ofText)
	d.command(job.Command)
	setTexts(d, "env", job.Env)
	set(d, "env_file", job.EnvFile, "", ofText)
	set(d, "workdir", job.Workdir, "", ofText)
	set(d, "image", job.Image, "", ofText)
	set(d, "output", job.Output, "", ofText)
	set(d, "error", job.Error, "", ofText)
	set(d, "indexes", job.Indexes.String(), "", ofText)
	usual.SetIndexes(job.Indexes)
	set(d, "paused", job.Paused, false, ofBool)
	if len(job.Roles) == 0 && job.Nodes == 0 {
		set(d, "replicas", job.Replicas, usual.Replicas, ofWhole)
	}
	set(d, "nodes", job.Nodes, 0, ofWhole)
	set(d, "launcher", job.Launcher, false, ofBool)
	set(d, "gang", job.Gang, usual.Gang, ofBool)
	set(d, "max_parallel", job.MaxParallel, 0, ofWhole)
	d.amount("resources", resources)
	setList(d, "gpu_indexes", job.GPUIndexes, ofWhole)
	setList(d, "gpu_types", job.GPUTypes, referenceTo[schema.GPUTypeName](schema.GPUTypeBlock))
	set(d, "gpu_memory", job.GPUMemory, 0, ofMemory)
	set(d, "gpu_link", job.GPULink, usual.GPULink, ofText)
	set(d, "pool", job.Pool, "", ofPool)
	setList(d, "placement", job.Placements, ofPlacement)
	set(d, "time_limit", job.TimeLimit, 0, ofStringer)
	d.order(&job)
	setOptional(d, "max_wait", job.MaxWait, ofStringer)
	setOptional(d, "grace", job.Grace, ofStringer)
	set(d, "on_evict", job.OnEvict, usual.OnEvict, ofText)
	set(d, "on_lost", job.OnLost, usual.OnLost, ofText)
	set(d, "restart", job.Restart, usual.Restart, ofText)
	set(d, "max_restarts", job.MaxRestarts, usual.MaxRestarts, ofWhole)
	set(d, "stop_signal", job.StopSignal, "", ofText)
	set(d, "warn", job.Warn, "", ofText)
	set(d, "on_time_limit", job.OnTimeLimit, "", ofText)
	set(d, "can_submit", job.CanSubmit, false, ofBool)
	unlabelled(d, "mount", job.Mounts, (*draft).mount)
	d.ports(job.Ports)
	unlabelled(d, "constraint", job.Constraints, (*draft).placement)
	d.service(&job)
	d.roles(job.Roles)
}

func (d *draft) mount(mount schema.Mount) {
	d.description(mount.Description)
	set(d, "source", mount.Source, "", ofText)
	set(d, "target", mount.Target, "", ofText)
	set(d, "read_only", mount.ReadOnly, false, ofBool)
}

func (d *draft) ports(ports map[schema.PortName]schema.PortRequest) {
	labelled(d, "port", ports, func(d *draft, port schema.PortRequest) {
		d.description(port.Description)
		set(d, "number", port.Number, 0, ofWhole)
		set(d, "count", port.Count, 1, ofWhole)
	})
}
