package dice

import "github.com/clusterctl/clusterctl/schema"

// Service returns a job that can roll, and is valid under spec.
func (d Dice) Service(spec *schema.Spec) schema.JobSpec {
	for {
		job := d.Job(spec)
		job.Restart, job.Gang, job.MaxParallel, job.Replicas = schema.RestartAlways, false, 0, Pick(d, 1, 3, 4, 4, 4, 6)
		job.Rollout = schema.Rollout{MaxUnavailable: Sometimes(d, 40, 2, 3), Timeout: Sometimes(d, 50, minutes(2))}
		job.Ready = Sometimes(d, 40, &schema.Ready{Command: []string{"true"}})
		if d.Chance(60) { // Most get far only if they fit easily.
			job.Resources, job.Pool, job.Constraints = schema.Amount{schema.CPU: schema.Whole}, "", nil
		}
		if len(spec.ValidateJob("", &job)) == 0 {
			return job
		}
	}
}
