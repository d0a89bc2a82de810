package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// stops returns the jobs that have begun, and that the change ends in whole or in part. Unlike an
// eviction, a stop is for good, so it counts even if the task would have been evicted anyway.
// The clock must not have moved.
func (c comparison) stops() []api.JobImpact {
	removed := setOf(c.desired.Removed)
	hasMerelyGone := func(job *schema.Job) bool {
		_, isDeclared := c.desired.Jobs[job.Name]
		return !isDeclared && !removed[job.Name]
	}
	stopped := c.withoutEarlierRollouts(c.after.stoppedFor(schema.StopCancelled, schema.StopSurplus))
	isRunning := map[schema.JobID]bool{}
	for index, attempt := range stopped {
		stopped[index].needsApproval = hasMerelyGone(c.after.jobs[attempt.id.Job])
		isRunning[attempt.id.Job] = true
	}
	entries := c.describe(append(stopped, c.cutShort()...))
	for _, cancellation := range slices.Concat(c.actions.Cancel, c.rolledAway()) {
		if job := c.live.job(cancellation.ID); job != nil && job.Verdict == "" && job.HasStarted() && !isRunning[job.ID] {
			entry := c.unfinished(job, cancellation.Message)
			entry.NeedsApproval = hasMerelyGone(job)
			entries = append(entries, entry)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.actions.Update)) {
		if entry := c.waitingSurplus(c.live.job(id)); entry.Tasks > 0 && !isRunning[id] {
			entries = append(entries, entry)
		}
	}
	return entries
}

// waitingSurplus describes the tasks that wait to resume, and that fewer replicas cancel.
func (c comparison) waitingSurplus(job *schema.Job) api.JobImpact {
	entry, replicas := c.entry(job), c.actions.Update[job.ID].Replicas
	for _, task := range job.Tasks[min(replicas, len(job.Tasks)):] {
		if task.State == schema.TaskPending && task.Attempt.Number > 0 {
			entry.Tasks++
			entry.Resources = task.Attempt.Resources
			entry.Message = fmt.Sprintf("replicas was lowered to %d before it could resume", replicas)
		}
	}
	return entry
}

// unfinished describes a job that has begun and now waits, as after an eviction or between the tasks of an array.
func (c comparison) unfinished(job *schema.Job, why string) api.JobImpact {
	ended := 0
	for _, task := range job.Tasks[:min(len(job.Tasks), job.Spec.Replicas)] {
		if task.State != schema.TaskPending && !task.State.HoldsRoom() {
			ended++
		}
	}
	entry := c.entry(job)
	entry.Tasks, entry.Resources = job.Spec.Replicas-ended, job.Tasks[slices.IndexFunc(job.Tasks, wasPlaced)].Attempt.Resources
	if len(job.Spec.Roles) > 0 {
		setCharges(&entry, chargesOf(&c.live.Snapshot.Spec.Cluster, job.Spec))
	}
	entry.Message = why + " before it could resume"
	if ended > 0 {
		entry.Message = fmt.Sprintf("%s after %d of its %d tasks", why, ended, job.Spec.Replicas)
	}
	return entry
}

func wasPlaced(task schema.Task) bool { return task.Attempt.Number > 0 }

// cutShort returns the running attempts that get a shorter time limit, each with the stop that it is in for.
func (c comparison) cutShort() (attempts []projected) {
	for _, job := range c.live.Snapshot.Jobs {
		changed := c.after.jobs[job.ID]
		if changed == nil {
			continue
		}
		for _, task := range job.Tasks {
			old := task.Attempt
			if !task.State.HoldsRoom() || old.Stop != nil {
				continue
			}
			id := schema.AttemptID{Job: job.ID, Task: task.Index, Number: old.Number}
			attempt := c.after.attempt(id)
			isShorter := attempt.TimeLimit != 0 && (old.TimeLimit == 0 || attempt.TimeLimit < old.TimeLimit && old.EndOf(old.TimeLimit).After(c.live.Now))
			if !isShorter || c.evictedSoon[id] || attempt.Stop != nil && attempt.Stop.Cause != schema.StopTimeLimit {
				continue
			}
			attempt.Stop = c.timeLimitStop(attempt)
			if changed.Spec.OnTimeLimit == schema.RequeueOnTimeLimit {
				attempt.Stop.Message += ", and is requeued"
			}
			isNamed := c.setsOwnLimit(*job.Spec, changed.Spec.TimeLimit, attempt.TimeLimit)
			attempts = append(attempts, projected{id: id, Attempt: attempt, needsApproval: !isNamed})
		}
	}
	return attempts
}

// setsOwnLimit reports whether a job's new limit comes from the edit of its own time_limit, and not from
// its queue. An edit that only writes out or deletes what the job would have inherited does not count.
func (c comparison) setsOwnLimit(job schema.JobSpec, written, limit schema.Duration) bool {
	live, edited := c.live.Snapshot.Spec, job
	edited.TimeLimit = written
	afterEdit := live.TimeLimitOf(&edited)
	return afterEdit != live.TimeLimitOf(&job) && afterEdit == limit
}

func (c comparison) timeLimitStop(attempt schema.Attempt) *schema.Stop {
	if end := attempt.EndOf(attempt.TimeLimit); end.After(c.live.Now) {
		return &schema.Stop{Cause: schema.StopTimeLimit, At: end, Message: fmt.Sprintf("it reaches its new time limit of %s", attempt.TimeLimit)}
	}
	return &schema.Stop{Cause: schema.StopTimeLimit, At: c.live.Now, Message: fmt.Sprintf("ran for its time limit of %s", attempt.TimeLimit)}
}

// expiries returns the waiting jobs that max_wait ends, and that without the change would start or wait
// for longer. A job that the apply creates counts only if it gets no time to wait at all.
func (c comparison) expiries() (entries []api.JobImpact) {
	with, without := c.after.expiring(), c.before.expiring()
	for _, id := range slices.Sorted(maps.Keys(with)) {
		job, earlier, at := with[id].job, c.live.job(id), with[id].at
		anyway, expiresAnyway := without[id]
		if expiresAnyway && !anyway.at.After(at) || earlier == nil && at.After(c.live.Now) {
			continue
		}
		entry := c.entry(job)
		entry.Tasks = job.Spec.Replicas
		setCharges(&entry, chargesOf(&c.desired.Cluster, job.Spec))
		entry.Message, entry.DueIn = fmt.Sprintf("it does not start within its max_wait of %s", *job.Spec.MaxWait), c.dueIn(at)
		entry.NeedsApproval = earlier != nil && earlier.Spec.MaxWait != nil && *earlier.Spec.MaxWait == *job.Spec.MaxWait
		entries = append(entries, entry)
	}
	return entries
}

// expiry is the end of a job's max_wait.
type expiry struct {
	job *schema.Job
	at  time.Time
}

// expiring returns the jobs that have expired, and those that are sure to however far the clock has got.
func (p *projection) expiring() map[schema.JobID]expiry {
	found := map[schema.JobID]expiry{}
	for id, job := range p.jobs {
		if job.Verdict == schema.JobExpired {
			found[id] = expiry{job, job.EndedAt}
		}
	}
	for _, job := range p.Jobs() {
		if at, isSet := job.WaitEnds(); isSet && p.cannotStart(job) {
			found[job.ID] = expiry{job, at}
		}
	}
	return found
}

// cannotStart reports whether a job would wait even on an idle cluster.
func (p *projection) cannotStart(job *schema.Job) bool {
	spec := p.Spec()
	_, why := p.Hopeless(job.ID)
	return why != "" || slices.ContainsFunc(spec.Lineage(job.Spec.Queue), func(queue schema.QueueName) bool {
		return spec.Queues[queue].State == schema.QueuePaused
	})
}
