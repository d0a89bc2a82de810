package invariant

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// isSatisfied reports whether a run's outcome lets the whole of a job start.
func isSatisfied(dependency schema.Dependency) bool {
	switch dependency.Requires {
	case schema.AfterSuccess:
		return dependency.Outcome == schema.JobSucceeded
	case schema.AfterFailure:
		return dependency.Outcome != "" && dependency.Outcome != schema.JobSucceeded
	case schema.AfterAny:
		return dependency.Outcome != ""
	default:
		return true
	}
}

// checkOrder holds that nothing starts before its turn, and that no job waits for what has been decided.
func (c *cluster) checkOrder(scope Scope) {
	live := map[schema.JobID]*schema.Job{}
	for index := range c.Jobs {
		live[c.Jobs[index].ID] = &c.Jobs[index]
	}
	for _, job := range live {
		hasStarted := slices.ContainsFunc(job.Tasks, func(t schema.Task) bool { return t.Attempt.Number > 0 })
		isReady := true
		for _, dependency := range job.Dependencies {
			isReady = isReady && isSatisfied(dependency)
			if dependency.Outcome != "" && !isSatisfied(dependency) && scope.Settled && job.Verdict == "" {
				c.violated("job %s waits for job %s, which has ended otherwise than it requires", job.ID, dependency.Job)
			}
			if other := live[dependency.Job]; other != nil && dependency.Requires == schema.AfterTask && job.Verdict == "" {
				c.checkTaskOrder(job, other, scope)
			}
		}
		isEarly := job.Spec.Begin != 0 && !scope.Now.IsZero() && job.Spec.Begin.Time().After(scope.Now)
		switch {
		case job.Verdict != "":
		case !isReady && !job.Deferred, job.Deferred && hasStarted:
			c.violated("job %s is let start before the jobs that it waits for have ended", job.ID)
		case isEarly && !job.Deferred && !hasStarted:
			c.violated("job %s is let start before its begin", job.ID)
		case job.Deferred && isReady && scope.Settled && (job.Spec.Begin == 0 || !scope.Now.IsZero() && !isEarly) && hasFreeTask(job):
			c.violated("job %s is deferred, with nothing left to wait for", job.ID)
		}
	}
}

// hasFreeTask reports whether some task of a job that has not started waits for no other job's.
func hasFreeTask(job *schema.Job) bool {
	return len(job.Spec.AfterTask) == 0 || slices.ContainsFunc(job.Tasks, func(t schema.Task) bool { return t.State == schema.TaskPending && len(t.Awaits) == 0 })
}

// checkTaskOrder compares each task of a job with the same task of a live job that it waits for.
func (c *cluster) checkTaskOrder(job, other *schema.Job, scope Scope) {
	for position := range job.Spec.Replicas {
		own, theirs := schema.Task{State: schema.TaskPending, Awaits: []schema.JobID{other.ID}}, schema.TaskPending
		if position < len(job.Tasks) {
			own = job.Tasks[position]
		}
		if at, exists := other.Spec.PositionOf(job.Spec.IndexAt(position)); exists && at < len(other.Tasks) {
			theirs = other.Tasks[at].State
		}
		id := schema.AttemptID{Job: job.ID, Task: position, Number: 1}
		isDecided := !other.Spec.IsGang() && other.Verdict == "" && (theirs == schema.TaskSucceeded || theirs == schema.TaskFailed)
		switch {
		case scope.IsNew != nil && scope.IsNew(id) && theirs != schema.TaskSucceeded:
			c.violated("%s starts, though the same task of job %s is %s", id, other.ID, theirs)
		case scope.Settled && isDecided && own.State == schema.TaskPending && slices.Contains(own.Awaits, other.ID):
			c.violated("task %d of job %s waits for the same task of job %s, which has %s", position, job.ID, other.ID, theirs)
		}
	}
}
