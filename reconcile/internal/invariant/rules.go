package invariant

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// checkPlacement finds the limits and rules that one task's placement breaks.
func (c *cluster) checkPlacement(t task) {
	h, charge, group := t.host, t.Attempt.Resources, t.group()
	broken := func(format string, arguments ...any) {
		c.violated("%s on node %s: %s", t.id(), h.Name, fmt.Sprintf(format, arguments...))
	}
	if !c.isRightCharge(t) {
		broken("is charged %s", charge)
	}
	for _, objection := range []string{c.barred(t.job, charge), c.overLimit(t.job, demand{largest: t.typed()}), c.unfit(t.job, group, h)} {
		if objection != "" {
			broken("%s", objection)
		}
	}
	if c.awaitsAllowance(t.job, rounding) && t.Attempt.PlacedAt.Equal(c.now) {
		broken("its queue has spent its allowance")
	}
	for resource := range charge {
		if h.spare(resource) < 0 {
			broken("the node is past its offer of %s", resource)
		}
	}
	for _, key := range devicesOf(&t.Attempt.Allocation) {
		if !slices.ContainsFunc(h.usable, func(device schema.Device) bool { return deviceKey{device.Type, device.ID} == key }) {
			broken("%s %s may not be handed out", key.kind, key.id)
		}
	}
	var gpus []schema.DeviceID
	for _, gpu := range t.Attempt.GPUs {
		if gpus = append(gpus, gpu.ID); t.job.Spec.GPUIndexes != nil && !slices.Contains(t.job.Spec.GPUIndexes, gpu.Index) {
			broken("GPU %d is not one of its gpu_indexes", gpu.Index)
		}
	}
	if len(h.islands(gpus, t.job.Spec.GPULink)) > 1 {
		broken("its GPUs are not joined by %s", t.job.Spec.GPULink)
	}
	if charge[schema.GPU]%schema.Whole != 0 && !h.policy.Sharing {
		broken("the node shares no GPU")
	}
	if h.sharesExclusiveGPU(t) {
		broken("it shares a GPU that is in exclusive compute mode")
	}
	for _, port := range t.ports() {
		if !h.mayUse(port, isFixed(group.Spec, port)) {
			broken("port %d may not be handed out", port)
		}
	}
	if first := c.byName[t.job.Tasks[group.First].Attempt.Node]; t.job.Spec.IsGang() && gangModel(charge, first) != gangModel(charge, h) {
		broken("its gang has another GPU model on node %s", first.Name)
	}
}

func isFixed(spec *schema.JobSpec, port schema.Port) bool {
	for _, block := range spec.Ports {
		if block.Number != 0 && block.Number <= port && port < block.Number+schema.Port(block.Count) {
			return true
		}
	}
	return false
}

// gangModel returns the GPU model that the tasks of a gang's role must share.
func gangModel(charge schema.Amount, h *host) string {
	if charge[schema.GPU] == 0 {
		return ""
	}
	return h.attributes[schema.GPUModelAttribute]
}

// barred says why the configuration lets no task of a job start.
func (c *cluster) barred(job *schema.Job, charge schema.Amount) string {
	if !slices.Contains(c.Spec.Leaves(), job.Spec.Queue) || !c.admits(job.Spec.Queue, c.partitionOf(job)) {
		return "its queue is no leaf, or is not admitted to its pool"
	}
	for _, name := range job.Spec.Placements {
		if _, declared := c.Spec.Placements[name]; !declared {
			return "its placement is gone"
		}
	}
	if job.Declared && job.Rolling == nil && slices.ContainsFunc(c.Jobs, func(other schema.Job) bool { return other.ID < job.ID && other.Declared && other.Name == job.Name }) {
		return "the job that it replaces is live"
	}
	if job.Spec.Paused {
		return "it is paused"
	}
	if slices.Contains(c.DisabledUsers, job.Spec.User) {
		return "its user is disabled"
	}
	maxima := []schema.Amount{c.Spec.Cluster.MaxRequest}
	for _, name := range c.Spec.Lineage(job.Spec.Queue) {
		if c.queue(name).State == schema.QueuePaused {
			return fmt.Sprintf("queue %s is paused", name)
		}
		maxima = append(maxima, c.queue(name).MaxRequest)
	}
	for _, maximum := range maxima {
		for resource, most := range maximum {
			if charge[resource] > most {
				return fmt.Sprintf("it is above a max_request of %s", resource)
			}
		}
	}
	return ""
}

// overLimit names a limit that a job is past, with some more of its tasks.
func (c *cluster) overLimit(job *schema.Job, more demand) string {
	partition, holding := c.partitionOf(job), 0
	for _, t := range job.Tasks {
		if t.State.HoldsRoom() {
			holding++
		}
	}
	if job.Spec.MaxParallel > 0 && holding+more.tasks > job.Spec.MaxParallel {
		return "the job is past its max_parallel"
	}
	for _, name := range c.Spec.Lineage(job.Spec.Queue) {
		jobs := len(c.running[name])
		if holding == 0 {
			jobs++
		}
		// A job that ran before the limit was lowered may go on placing tasks.
		isStarting := holding == 0 || more.tasks == 0 && (job.Spec.IsGang() || job.Spec.Replicas == 1 && holding == 1)
		if most := c.queue(name).MaxRunningJobs; most != nil && jobs > *most && isStarting && !c.sharesPlace(job, name) {
			return fmt.Sprintf("queue %s is past its max_running_jobs", name)
		}
		for resource := range more.largest {
			if limit, limited := c.limit(name, partition, resource); limited && c.queueUse[queueInPartition{name, partition}][resource]+more.total[resource] > limit {
				return fmt.Sprintf("queue %s is past its limit of %s", name, resource)
			}
			if limit, limited := c.totalLimit(name, resource); limited && c.totalUse(name, resource)+more.total[resource] > limit {
				return fmt.Sprintf("queue %s is past its total_limit of %s", name, resource)
			}
			if c.isPastUserLimit(userInQueue{job.Spec.User, name}, resource, more) {
				return fmt.Sprintf("its user is past queue %s's user_limit of %s", name, resource)
			}
		}
	}
	return ""
}

// isPastUserLimit reports whether a user is past a queue's user_limit, with some more tasks.
// A soft one asks only that the user was below it before the last task, which may have been their largest.
func (c *cluster) isPastUserLimit(who userInQueue, resource schema.Resource, more demand) bool {
	limit, limited := c.userLimit(who.queue, resource)
	use := c.userUse[who][resource] + more.total[resource]
	if !limited || use <= limit || !c.queue(who.queue).SoftUserLimit {
		return limited && use > limit
	}
	last := more.largest[resource]
	if more.tasks == 0 {
		for _, t := range c.tasks {
			if t.job.Spec.User == who.user && slices.Contains(c.Spec.Lineage(t.job.Spec.Queue), who.queue) {
				last = max(last, t.typed()[resource])
			}
		}
	}
	return use-last >= limit
}

// unfit says why a host takes no task of a job's group, however much room it has.
func (c *cluster) unfit(job *schema.Job, group schema.TaskGroup, h *host) string {
	if !h.inService || h.Unavailable != "" {
		return "the node takes no work"
	}
	if pool := c.Spec.PoolOf(job.Spec); pool != "" && pool != h.pool || c.partitionOf(job) != h.partition {
		return "the node is in another pool"
	}
	if c.refusesCard(job, group, h) {
		return "the node has other GPUs"
	}
	if job.Spec.HasImage() && h.NoImages != "" {
		return "the node cannot run images"
	}
	for _, need := range job.Spec.Needs() {
		if !h.Simulated && !slices.Contains(h.Features, need.Feature) {
			return "the node's agent would ignore " + need.Argument
		}
	}
	for _, bound := range c.bounds(job, group) {
		if _, inScope := h.scope(bound); !inScope {
			return "the node lacks the scope of a rule"
		}
	}
	for _, rule := range c.rules(job, group) {
		if rule.Require != nil && !rule.Require.Holds(h.attributes) {
			return "the node does not meet a require"
		}
	}
	return ""
}
