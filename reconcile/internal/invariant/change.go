package invariant

import (
	"errors"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// checkCancelledTasks holds that a task that was cancelled by itself neither runs on nor waits.
func (c *cluster) checkCancelledTasks() {
	for _, job := range c.Jobs {
		for position := range job.CancelledTasks.All() {
			if position >= len(job.Tasks) {
				c.violated("the cancelled task %d of job %s has no record, and so may yet be placed", position, job.ID)
			} else if t := job.Tasks[position]; t.State == schema.TaskPending || t.State.HoldsRoom() && t.Attempt.Stop == nil {
				c.violated("the cancelled task %d of job %s is %s", position, job.ID, t.State)
			}
		}
	}
}

// CheckMove holds that a running job which was within its limits is so also after a change of its queue.
func CheckMove(before, after schema.Snapshot, id schema.JobID) error {
	passed := func(c *cluster) string {
		job := &c.Jobs[slices.IndexFunc(c.Jobs, func(job schema.Job) bool { return job.ID == id })]
		if job.State() != schema.JobRunning {
			return ""
		}
		return c.overLimit(job, c.demandOf(job, 0, card{}))
	}
	c := newCluster(after)
	if limit := passed(c); limit != "" && passed(newCluster(before)) == "" {
		c.violated("job %s has changed queue, and %s", id, limit)
	}
	return errors.Join(c.violations...)
}
