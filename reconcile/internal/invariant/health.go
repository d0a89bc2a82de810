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
