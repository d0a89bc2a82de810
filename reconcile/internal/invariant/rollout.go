package invariant

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// runsOf returns the live runs of a declared job, oldest first. A submitted job is its own only run.
func (c *cluster) runsOf(job *schema.Job) (runs []*schema.Job) {
	if !job.Declared {
		return []*schema.Job{job}
	}
	for index := range c.Jobs {
		if other := &c.Jobs[index]; other.Declared && other.Name == job.Name {
			runs = append(runs, other)
		}
	}
	return runs
}

// placeOf returns the id under which a job counts for max_running_jobs. The runs of a rollout have one.
func (c *cluster) placeOf(job *schema.Job) schema.JobID { return c.runsOf(job)[0].ID }

// sharesPlace reports whether another run of a job runs, or has a claim, at or below a queue.
func (c *cluster) sharesPlace(job *schema.Job, queue schema.QueueName) bool {
	return slices.ContainsFunc(c.runsOf(job), func(other *schema.Job) bool {
		isRunning := other.State() == schema.JobRunning || other.Reservation == schema.Claim
		return other.ID != job.ID && isRunning && slices.Contains(c.Spec.Lineage(other.Spec.Queue), queue)
	})
}

// checkRollouts holds that no index of a declared job runs twice, and that a rollout takes down no more than it may.
func (c *cluster) checkRollouts(scope Scope) {
	type slot struct {
		name  schema.JobName
		index int
	}
	holders := map[slot]task{}
	for _, t := range c.tasks {
		if !t.job.Declared {
			continue
		}
		if other, isHeld := holders[slot{t.job.Name, t.Index}]; isHeld {
			c.violated("%s and %s both run index %d of %s", other.id(), t.id(), t.Index, t.job.Name)
		}
		holders[slot{t.job.Name, t.Index}] = t
		if t.Attempt.Stop != nil && scope.IsNewlyStopped != nil && scope.IsNewlyStopped(t.id()) {
			c.checkTakenDown(t, scope)
		}
	}
}

// checkTakenDown is for a task of a declared job that has just been asked to stop.
func (c *cluster) checkTakenDown(t task, scope Scope) {
	runs, stop := c.runsOf(t.job), t.Attempt.Stop
	newest := runs[len(runs)-1]
	if newest.Rolling == nil || newest == t.job {
		return
	}
	if stop.For == newest.ID {
		c.violated("%s is evicted for job %s, which is to replace it task by task", t.id(), newest.ID)
	}
	if stop.Message != "replaced by a new run" || t.Index >= newest.Spec.Replicas || !wasReady(t.job, &t.Attempt, stop.At) {
		return
	}
	if newest.Rolling.Failure != "" {
		c.violated("%s is taken down, though the rollout has stopped", t.id())
	}
	down := 0
	for index := range min(t.job.Spec.Replicas, newest.Spec.Replicas) {
		if !slices.ContainsFunc(runs, func(run *schema.Job) bool { return served(run, index, stop.At, scope) }) {
			down++
		}
	}
	if most := max(newest.Spec.Rollout.MaxUnavailable, (newest.Spec.Replicas+999)/1000); down > most {
		c.violated("%s is taken down, which leaves %d tasks out of service, with a max_unavailable of %d", t.id(), down, most)
	}
}

// served reports whether a run's task serves, or did until an eviction that the rollout cannot have known of.
func served(run *schema.Job, index int, now time.Time, scope Scope) bool {
	if index >= len(run.Tasks) || !run.Tasks[index].State.HoldsRoom() {
		return false
	}
	attempt := &run.Tasks[index].Attempt
	id := schema.AttemptID{Job: run.ID, Task: index, Number: attempt.Number}
	return wasReady(run, attempt, now) && (attempt.Stop == nil || attempt.Stop.Cause == schema.StopEvicted && scope.IsNewlyStopped(id))
}

func wasReady(job *schema.Job, attempt *schema.Attempt, at time.Time) bool {
	if attempt.StartedAt.IsZero() || job.Spec.Ready != nil || !attempt.ReadyAt.IsZero() {
		return !attempt.StartedAt.IsZero() && !attempt.ReadyAt.IsZero()
	}
	// A start that is reported over a minute after the placement is put down to the node's clock.
	return at.Sub(attempt.StartedAt) >= 30*time.Second || at.Sub(attempt.PlacedAt) >= 90*time.Second
}
