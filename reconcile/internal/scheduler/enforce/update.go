package enforce

import (
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// CheckMove refuses a job that has just left a queue if its running tasks could not have started in the new one.
func CheckMove(c *cluster.Cluster, j *cluster.Job, from *cluster.Queue) error {
	if len(j.Attempts) == 0 {
		return nil
	}
	if j.Refusal != "" {
		return errors.New(j.Refusal)
	}
	if q := policy.PausedBy(j); q != nil && !q.Includes(from) {
		return fmt.Errorf("queue %s is paused, so it takes no job that runs", q.Name)
	}
	if q := policy.SpentBy(j); q != nil && !q.Includes(from) {
		return fmt.Errorf("queue %s has spent its allowance, so it takes no job that runs", q.Name)
	}
	for _, a := range j.SortedAttempts() {
		if a.IsStopping {
			continue
		}
		why := misplacement(c, a)
		if why == "" && a.Node.Partition != j.Partition {
			why = "that is outside the pool that the queue would give it"
		}
		if why != "" {
			return fmt.Errorf("in queue %s it could not run on %s: %s", j.Spec.Queue, a.Node.Name(), why)
		}
	}
	if q := policy.CrowdedAfterMove(j, from); q != nil {
		return fmt.Errorf("queue %s would run %s, with a max_running_jobs of %d", q.Name, words.Count(q.RunningJobs, "job"), *q.MaxRunningJobs)
	}
	c.ResolveShares()
	over, overflows := policy.OverflowAfterMove(c, j, from)
	if !overflows {
		return nil
	}
	resource := c.Axes[over.Axis]
	return fmt.Errorf("queue %s would be %s past its %s of %s", over.Owner(c).Name, words.Quantity(resource, over.Excess), over.Kind, resource.Format(over.Limit))
}

// CheckTimeLeft refuses a new time limit that a running task has used up, since a slip of the unit would end its work at once.
func CheckTimeLeft(now time.Time, j *cluster.Job) error {
	for _, a := range j.SortedAttempts() {
		if a.TimeLimit != nil && !a.TimeLimit.At.After(now) {
			ran := schema.Duration(now.Sub(a.Record().EndOf(0)).Truncate(time.Second))
			return fmt.Errorf("a task has run for %s, so a time limit of %s would end it at once: cancel the job if you mean that", ran, j.TimeLimit)
		}
	}
	return nil
}
