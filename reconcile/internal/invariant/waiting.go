package invariant

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// checkNoneCouldStart finds waiting jobs for which there surely is room. From here on,
// claims count against their queues.
func (c *cluster) checkNoneCouldStart() {
	for _, claim := range c.claimed {
		c.charge(claim)
	}
	for index := range c.Jobs {
		job := &c.Jobs[index]
		tasks := nextTasks(job)
		if tasks == 0 || job.Reservation == schema.Claim {
			continue
		}
		if !c.awaitsAllowance(job, -rounding) && slices.ContainsFunc(c.cards(job), func(on card) bool { return c.couldStart(job, tasks, on) }) {
			c.violated("job %s waits, though it could start", job.ID)
		}
	}
}

// couldStart reports whether some of a job's tasks surely could, if all their GPUs are alike.
func (c *cluster) couldStart(job *schema.Job, tasks int, on card) bool {
	next := c.demandOf(job, tasks, on)
	if c.barred(job, next.largest) != "" || c.overLimit(job, next) != "" || c.leavesLimitToAHolder(job, on) {
		return false
	}
	return !slices.ContainsFunc(job.Spec.TaskGroups(), func(group schema.TaskGroup) bool {
		own := min(tasks, group.Count)
		return !c.surelyFits(job, group, own, tasks-own, on)
	})
}

// surelyFits reports whether some of a group's tasks fit, even if each of some other tasks takes one of their best hosts.
func (c *cluster) surelyFits(job *schema.Job, group schema.TaskGroup, tasks, others int, on card) bool {
	charge, byModel := c.chargeOn(on, group), map[string][]int{}
	for _, h := range c.hosts {
		if charge[schema.GPU] > 0 && h.cardFor(job) != on || c.mayBeBooked(job, h) {
			continue
		}
		count := h.fitting(group.Spec, charge, tasks)
		if count > 0 && !h.isReserved && c.unfit(job, group, h) == "" && c.surelyWelcome(job, group, h) && !c.mayShun(job, h) {
			model := gangModel(charge, h)
			byModel[model] = append(byModel[model], count)
		}
	}
	for _, counts := range byModel {
		slices.Sort(counts)
		fitting := 0
		for _, count := range counts[:max(len(counts)-others, 0)] {
			fitting += count
		}
		if fitting >= tasks {
			return true
		}
	}
	return false
}

// nextTasks returns how many tasks a job would place next, which is 0 if none waits but in back-off.
// A back-off after evictions is no excuse for leaving room idle.
func nextTasks(job *schema.Job) int {
	ready := max(job.Spec.Replicas-len(job.Tasks), 0)
	if len(job.Spec.AfterTask) > 0 {
		ready = 0
	}
	isYielding := (job.Spec.IsGang() || len(job.Tasks) == 1 && ready == 0) && slices.ContainsFunc(job.Tasks, func(t schema.Task) bool {
		stop, exit := t.Attempt.Stop, t.Attempt.Exit
		return t.State == schema.TaskPending && stop != nil && stop.For != 0 && exit.Kind == schema.ExitStopped
	})
	for _, t := range job.Tasks {
		if t.State == schema.TaskPending && len(t.Awaits) == 0 && (t.NotBefore.IsZero() || isYielding) {
			ready++
		}
	}
	switch {
	case job.Verdict != "" || job.Deferred:
		return 0
	case !job.Spec.IsGang():
		return min(ready, 1)
	case ready == job.Spec.Replicas:
		return ready
	default:
		return 0
	}
}

// fitting returns how many of a job's tasks surely fit on the host, up to most.
func (h *host) fitting(spec *schema.JobSpec, charge schema.Amount, most int) int {
	for resource, each := range charge {
		if resource != schema.GPU {
			most = min(most, int(h.spare(resource)/each))
		}
	}
	if most > 0 && charge[schema.GPU] > 0 {
		most = min(most, h.fittingGPUs(spec, charge[schema.GPU]))
	}
	if most > 0 && (len(spec.Ports) > 0 || spec.IsGang()) {
		most = h.fittingPorts(spec, most)
	}
	return max(most, 0)
}

func (h *host) fittingGPUs(spec *schema.JobSpec, each schema.Quantity) int {
	var idle []schema.DeviceID
	fractions, shareable, spare := 0, 0, h.spare(schema.GPU)
	for _, gpu := range h.usable {
		if gpu.Type != schema.GPU || spec.GPUIndexes != nil && !slices.Contains(spec.GPUIndexes, gpu.Index) {
			continue
		}
		switch share := h.shares[deviceKey{schema.GPU, gpu.ID}]; {
		case share == 0 && gpu.Exclusive:
			idle = append(idle, gpu.ID)
		case share == 0:
			idle, shareable = append(idle, gpu.ID), shareable+1
		case !gpu.Exclusive:
			fractions += int((schema.Whole - share) / each)
		}
	}
	whole, count := min(len(idle), int(spare/schema.Whole)), int(each/schema.Whole)
	switch {
	case spare < 0 || count == 0 && !h.policy.Sharing:
		return 0
	case count == 0:
		shareable = min(shareable, whole)
		return fractions + shareable*int(schema.Whole/each) + whole - shareable
	case count == 1 || spec.GPULink == schema.AnyLink:
		return whole / count
	default:
		// How many more fit on an island depends on which GPUs its first task gets.
		large := slices.DeleteFunc(h.islands(idle, spec.GPULink), func(size int) bool { return size < count })
		return min(len(large), whole/count)
	}
}

// fittingPorts gives each task its fixed ports, and then one run that is long enough for all
// its free ones. It leaves a gang's master port on every host.
func (h *host) fittingPorts(spec *schema.JobSpec, most int) int {
	taken, run := maps.Clone(h.ports), 0
	for _, block := range spec.Ports {
		if block.Number == 0 {
			run += block.Count
			continue
		}
		most = 1
		for port := block.Number; port < block.Number+schema.Port(block.Count); port++ {
			if taken[port]++; taken[port] > 1 || !h.mayUse(port, true) {
				return 0
			}
		}
	}
	master, longest := 0, 0
	if spec.IsGang() {
		master = 1
	}
	for _, span := range h.freePorts() {
		length := 0
		for port := span.First; port <= span.Last && longest < run*most+master; port++ {
			if length++; !h.mayUse(port, false) || taken[port] > 0 {
				length = 0
			}
			longest = max(longest, length)
		}
	}
	for most > 0 && longest < run*most+master {
		most--
	}
	return most
}
