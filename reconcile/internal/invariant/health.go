package invariant

import "github.com/clusterctl/clusterctl/schema"

// checkHooks finds a pause that does not hold, and a task that has failed for nothing but a prolog.
func (c *cluster) checkHooks() {
	for index := range c.Jobs {
		job := &c.Jobs[index]
		if job.PausedFor != "" && !job.Spec.Paused {
			c.violated("job %s is not paused, though %s", job.ID, job.PausedFor)
		}
		for _, task := range job.Tasks {
			if exit := task.Attempt.Exit; exit != nil && exit.PrologFailed && task.State == schema.TaskFailed && !job.Spec.IsGang() && job.Verdict == "" {
				c.violated("task %d of job %s has failed for a prolog", task.Index, job.ID)
			}
		}
	}
}

// checkIdleness finds a flag on a task that has no running GPUs, or that rests on another rule than its queue's.
func (c *cluster) checkIdleness() {
	for index := range c.Jobs {
		job := &c.Jobs[index]
		flagged := 0
		for _, task := range job.Tasks {
			met := task.Attempt.Idle
			if met == (schema.IdleRule{}) {
				continue
			}
			flagged++
			if !task.State.HoldsRoom() || task.Attempt.Stop != nil || len(task.Attempt.GPUs) == 0 || met != c.Spec.IdleRuleOf(job.Spec.Queue) {
				c.violated("task %d of job %s is %s, and flagged as %s", task.Index, job.ID, task.State, met.Describe())
			}
		}
		if job.Verdict == "" && (job.Message != "") != (flagged > 0) && (flagged == 0 || !job.Spec.IsGang()) {
			c.violated("job %s has %d idle tasks, and the message %q", job.ID, flagged, job.Message)
		}
	}
}
