package invariant

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// group returns the task's role, or all tasks of a job without roles.
func (t task) group() schema.TaskGroup { return t.job.Spec.GroupOf(t.Index) }

// demand is what some more tasks of a job would be charged: in all, and at most for one.
type demand struct {
	tasks          int
	total, largest schema.Amount
}

// demandOf takes 0 tasks, 1 of an array, or all of a gang.
func (c *cluster) demandOf(job *schema.Job, tasks int, on card) demand {
	found := demand{tasks: tasks, total: schema.Amount{}, largest: schema.Amount{}}
	for _, group := range job.Spec.TaskGroups() {
		for resource, each := range on.typed(c.chargeOn(on, group)) {
			found.total[resource] += each * schema.Quantity(min(tasks, group.Count))
			found.largest[resource] = max(found.largest[resource], each)
		}
	}
	return found
}

// checkLeaders finds a job that goes on after its leaders have succeeded, or that succeeds without them.
func (c *cluster) checkLeaders() {
	for _, job := range c.Jobs {
		leaders := job.Spec.Leaders()
		if leaders == 0 || len(job.Tasks) < leaders || job.Spec.Restart == schema.RestartAlways {
			continue
		}
		haveSucceeded := !slices.ContainsFunc(job.Tasks[:leaders], func(t schema.Task) bool { return t.State != schema.TaskSucceeded })
		goesOn := slices.ContainsFunc(job.Tasks, func(t schema.Task) bool { return t.State.HoldsRoom() && t.Attempt.Stop == nil })
		if haveSucceeded && (goesOn || job.Verdict == "") {
			c.violated("job %s goes on after its leaders have succeeded", job.ID)
		}
		if !haveSucceeded && job.Verdict == schema.JobSucceeded {
			c.violated("job %s has succeeded, though its leaders have not", job.ID)
		}
	}
}
