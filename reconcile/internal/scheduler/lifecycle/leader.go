package lifecycle

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// followLeaders lets a job succeed if an attempt that has ended was the last of its leaders, and they
// all have. Nothing that its other tasks did, or do until they are stopped, counts against it.
// A service instead restarts whole, as after the end of any task.
func followLeaders(c *cluster.Cluster, now time.Time, a *cluster.Attempt) {
	j, leaders := a.Job, a.Job.Spec.Leaders()
	hasNotSucceeded := func(task schema.Task) bool { return task.State != schema.TaskSucceeded }
	if a.Index >= leaders || j.Verdict != "" || j.IsService || slices.ContainsFunc(j.Tasks[:leaders], hasNotSucceeded) {
		return
	}
	c.SetVerdict(j, schema.JobSucceeded, "")
	excuseEvicted(c, j)
	stopAll(c, now, j, schema.StopCancelled, "the job's leader has ended")
}

// finalState returns the state of a task that does not run again after an ending.
// One that outlives its job's leaders has not failed, however it exits.
func finalState(j *cluster.Job, e ending) schema.TaskState {
	if j.Verdict == schema.JobSucceeded && e != succeeded {
		return schema.TaskCancelled
	}
	return e.state()
}
