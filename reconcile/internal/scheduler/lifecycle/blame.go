package lifecycle

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/schema"
)

// maxFailedOn bounds a task's FailedOn.
const maxFailedOn = 5

// judgeNode records what the end of an attempt says about a node.
func judgeNode(c *cluster.Cluster, now time.Time, a *cluster.Attempt) {
	j, record := a.Job, a.Record()
	switch {
	case record.Exit.Kind != schema.ExitOwn:
	case runTime(now, record) >= failures.ProvingTime:
		c.Failures.Worked(record.PlacedAt.Add(failures.ProvingTime), a.Node.Failures, j.Job)
	case record.Exit.Code == 0: // It counts as later than a failure in the same round.
		c.Failures.Worked(now.Add(time.Nanosecond), a.Node.Failures, j.Job)
	}
	if j.Verdict != "" || j.Spec.IsGang() && len(j.Attempts) > 0 {
		return
	}
	// In a gang only the first task to fail counts, since the others may have failed for want of it.
	tasks := j.TogetherWith(a.Index)
	if worst, ending := worstTask(tasks); ending == failed {
		blame(c, now, j, tasks[0].Index, &worst.Attempt)
	}
}

// blame records a failure against its node: in a task, for its retries, and in the node's streak.
func blame(c *cluster.Cluster, now time.Time, j *cluster.Job, index int, record *schema.Attempt) {
	n := c.Nodes[record.Node]
	if n == nil || record.Stop != nil && record.Stop.Cause != schema.StopGang || record.Exit.OutOfMemory {
		return
	}
	ran := runTime(now, record)
	if ran < failures.ProvingTime && !j.IsService { // A service could fail without end, and so keep its user off the node for good.
		c.Failures.Failed(now, n.Failures, j.Spec.User, record.PlacedAt)
	}
	switch task := c.EditTask(j, index); {
	case ran >= time.Duration(goodWhile):
		task.FailedOn = nil
	case j.Spec.Restart != schema.RestartNever:
		nodes := slices.DeleteFunc(slices.Clone(task.FailedOn), func(name schema.NodeName) bool { return name == record.Node })
		nodes = append(nodes, record.Node)
		task.FailedOn = nodes[max(len(nodes)-maxFailedOn, 0):]
	}
}

// runTime goes by the node's clock where it can, since a report may come late.
func runTime(now time.Time, record *schema.Attempt) time.Duration {
	if record.StartedAt.IsZero() {
		return now.Sub(record.PlacedAt)
	}
	return record.Exit.At.Sub(record.StartedAt)
}
