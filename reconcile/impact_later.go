package reconcile

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxTimers bounds the moments that a plan visits, and the tasks and waits that end at them.
	maxTimers = 500
	// timersPerCheck spaces out the question whether anything is still at stake, which reads every job.
	timersPerCheck = 100
	// maxTimedOut bounds the jobs that a plan takes to run for their whole time limit. Few really do, so
	// beyond that it would only be guessing, and would blame a small change for evictions days away.
	maxTimedOut = 10
)

// wakeRestingNodes plays on, with the nodes that take no work for now back at work. Without
// that, an apply just after a restart would seem harmless, and evict once the agents report.
func (c comparison) wakeRestingNodes() {
	if resting := restingNodes(c.live); len(resting) > 0 {
		c.before.wake(resting)
		c.after.wake(resting)
	}
}

func restingNodes(live Live) (resting []schema.Node) {
	for _, node := range live.Snapshot.Nodes {
		if (node.Unavailable != "" || node.Silent) && !node.Lost {
			resting = append(resting, node)
		}
	}
	return resting
}

// followTimers moves both clocks together from one timer to the next, whatever its kind, until none
// can evict or end a job. It stops short of a horizon that is not zero. It returns its own horizon:
// the time of the first timer that it did not follow, or zero if it got to the end.
func (c comparison) followTimers(horizon time.Time) time.Time {
	defer c.before.addDueEvictions()
	defer c.after.addDueEvictions()
	if _, pending := c.nextTimer(); !pending || !c.actions.swaysScheduling || !c.isAtStake() {
		return time.Time{}
	}
	tooFar := earlier(c.before.endOfBudget(), c.after.endOfBudget())
	if !horizon.IsZero() {
		tooFar = earlier(tooFar, horizon)
	}
	stoppedAtOnce, endOfDelays := len(c.after.stopped), c.endOfDelays()
	for step := 1; ; step++ {
		next, pending := c.nextTimer()
		if !pending {
			return time.Time{}
		}
		isSpent := max(step, len(c.after.stopped)-stoppedAtOnce) > maxTimers || !next.Before(tooFar) ||
			c.live.OutOfTime != nil && c.live.OutOfTime()
		isGuess := next.After(endOfDelays) && (len(byJob(c.after.stoppedFor(schema.StopTimeLimit))) > maxTimedOut || c.outrunsAllowances(next))
		if (isSpent || isGuess || step%timersPerCheck == 0) && !c.isAtStake() {
			return time.Time{}
		}
		if !isSpent && !isGuess {
			c.advance(next)
			continue
		}
		if !next.After(endOfDelays) {
			c.skipDelays()
		}
		return later(next, c.live.Now)
	}
}

// admissionArguments are those of a queue that only decide who may submit or cancel what.
var admissionArguments = []string{"submit", "admins", "max_priority", "max_grace"}

// swaysScheduling is false for a change to descriptions or to access alone.
func (c change) swaysScheduling() bool {
	if c.address.Type == schema.GroupBlock {
		return false
	}
	return c.before == nil || c.after == nil || c.replaced || slices.ContainsFunc(c.arguments, func(argument argumentChange) bool {
		isAdmission := c.address.Type == schema.QueueBlock && slices.Contains(admissionArguments, schema.ArgumentOf(argument.Path))
		return !argument.isDescription && !isAdmission
	})
}

// endOfDelays returns when no min_runtime or back-off that has begun can hold an eviction back any longer.
func (c comparison) endOfDelays() time.Time {
	return later(longestMinRuntime(c.desired).After(c.live.Now), c.after.endOfBackoffs())
}

func longestMinRuntime(spec *schema.Spec) schema.Duration {
	longest := spec.Cluster.Preemption.MinRuntime
	for _, queue := range spec.Queues {
		if queue.MinRuntime != nil {
			longest = max(longest, *queue.MinRuntime)
		}
	}
	return longest
}

// endOfBackoffs is always after the projection's present. It leaves out those after evictions, which
// last for hours: like time limits, they are followed one by one, as far as the plan gets.
func (p *projection) endOfBackoffs() time.Time {
	end := p.now.Add(time.Nanosecond)
	for _, job := range p.Jobs() {
		if p.IsYielding(job.ID) {
			continue
		}
		for index := range job.Tasks {
			end = later(end, job.Tasks[index].NotBefore)
		}
	}
	return end
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// endOfBudget returns when more than maxTimers of today's time limits and max_waits will have run out.
// Thousands can do so at one moment, and to fill their room again would take minutes.
func (p *projection) endOfBudget() time.Time {
	var ends []time.Time
	for _, job := range p.Jobs() {
		if at, isSet := job.WaitEnds(); isSet {
			ends = append(ends, at)
		}
		for index := range job.Tasks {
			if task := &job.Tasks[index]; task.State.HoldsRoom() && task.Attempt.TimeLimit != 0 {
				ends = append(ends, task.Attempt.EndOf(task.Attempt.TimeLimit))
			}
		}
	}
	if len(ends) <= maxTimers {
		return p.now.Add(math.MaxInt64)
	}
	slices.SortFunc(ends, time.Time.Compare)
	return ends[maxTimers]
}

func (c comparison) nextTimer() (time.Time, bool) {
	next, pending := c.after.NextTimer()
	if other, isPending := c.before.NextTimer(); isPending && (!pending || other.Before(next)) {
		return other, true
	}
	return next, pending
}

func (c comparison) advance(to time.Time) {
	if to.Before(c.after.now) { // A silent node's return can bring back a timer that is overdue.
		to = c.after.now
	}
	before := inBackground(func() *projection { return c.before.advance(to) })
	c.after.advance(to)
	before()
}

// skipDelays is for a cluster with too many timers to follow. It jumps past the back-offs, which
// are short, and then lifts min_runtime, so that no eviction hides behind either.
func (c comparison) skipDelays() {
	c.advance(c.after.endOfBackoffs())
	if longestMinRuntime(c.desired) > 0 {
		before := inBackground(c.before.liftDelays)
		c.after.liftDelays()
		before()
	}
}

// liftDelays plays on as if min_runtime had passed. It dates each eviction to the
// end of its victim's min_runtime, and drops it if the victim's time limit comes first.
func (p *projection) liftDelays() *projection {
	shielding, known := p.Spec(), len(p.stopped)
	lifted := *shielding
	lifted.Queues = maps.Clone(lifted.Queues)
	for name, queue := range lifted.Queues {
		queue.MinRuntime = nil
		lifted.Queues[name] = queue
	}
	lifted.Cluster.Preemption.MinRuntime = 0
	lifted.Cluster.OnViolation = schema.KeepViolators
	p.Reconfigure(p.now, &lifted, nil)
	p.settle(nil, "")
	found := p.stopped[known:]
	p.stopped = slices.Clip(p.stopped[:known])
	for _, attempt := range found {
		stop, shield := *attempt.Stop, shielding.MinRuntimeOf(p.jobs[attempt.id.Job].Spec.Queue)
		if unshielded := shield.After(attempt.PlacedAt); unshielded.After(stop.At) {
			stop.At = unshielded
		}
		if attempt.TimeLimit == 0 || attempt.EndOf(attempt.TimeLimit).After(stop.At) {
			attempt.Stop = &stop
			p.stopped = append(p.stopped, attempt)
		}
	}
	return p
}

// isAtStake reports whether, with the change, a job may yet expire or work that runs now may yet be evicted.
func (c comparison) isAtStake() bool {
	windowsDiffer, leaving := c.windowsAtStake()
	if windowsDiffer {
		return true
	}
	claiming := claimingQueues(c.desired)
	hasClaimant, hasVictim := false, false
	for _, job := range c.after.Jobs() {
		if job.ID < c.live.NextJob && mayExpire(job) {
			return true
		}
		waits := len(job.Tasks) < job.Spec.Replicas || leaving[job.ID]
		for index := range job.Tasks {
			task := &job.Tasks[index]
			waits = waits || task.State == schema.TaskPending
			hasVictim = hasVictim || c.isFromBefore(task)
		}
		hasClaimant = hasClaimant || waits && claiming[job.Spec.Queue]
	}
	return hasClaimant && hasVictim
}

// isFromBefore reports whether a task runs, and has done since before the clock moved.
func (c comparison) isFromBefore(task *schema.Task) bool {
	return task.State.HoldsRoom() && !task.Attempt.PlacedAt.After(c.live.Now)
}

func mayExpire(job *schema.Job) bool { return job.Spec.MaxWait != nil && !job.HasStarted() }

// claimingQueues returns the queues whose jobs could ever evict: those at or below a guarantee or preempt_by_priority,
// or under fair_share all.
func claimingQueues(spec *schema.Spec) map[schema.QueueName]bool {
	claiming := map[schema.QueueName]bool{}
	if !spec.Cluster.Preemption.Enabled {
		return claiming
	}
	for name := range spec.Queues {
		claiming[name] = spec.Cluster.Preemption.FairShare || slices.ContainsFunc(spec.Lineage(name), func(above schema.QueueName) bool {
			queue := spec.Queues[above]
			return queue.PreemptByPriority || !queue.Guarantee.IsZero() || len(queue.Partitions) > 0
		})
	}
	return claiming
}
