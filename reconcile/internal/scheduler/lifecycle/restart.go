package lifecycle

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// The back-off before a restart doubles from the first to the longest. A task that has run
// for a good while starts again from the first.
const (
	firstBackoff   = time.Second
	longestBackoff = 5 * time.Minute
	goodWhile      = schema.Duration(10 * time.Minute)
)

// maxMisplacements is how often in a row a task is placed anew because its node could not
// start it. After that it has failed, unless there are nodes that it has yet to try.
const maxMisplacements = 5

func backoffAfter(doublings int) time.Duration {
	return min(firstBackoff<<min(doublings, 20), longestBackoff)
}

// runAgain requeues some tasks that have ended together, if the job's policies say so after such an ending.
func runAgain(c *cluster.Cluster, now time.Time, j *cluster.Job, tasks []schema.Task, ending ending) {
	if ending == misplaced && followFailedProlog(c, now, j, tasks) {
		return
	}
	isPlacedAnew := ending == misplaced && mayPlaceAnew(j, tasks)
	yieldEnd := yieldsUntil(c, now, j, tasks)
	for index := range tasks {
		task := &tasks[index]
		if ending == misplaced {
			c.EditTask(j, task.Index).Misplacements++
		} else if task.Misplacements > 0 {
			c.EditTask(j, task.Index).Misplacements = 0
		}
		if isPlacedAnew {
			placeAnew(c, now, j, task)
		} else {
			applyPolicies(c, now, j, task, ending, yieldEnd)
		}
	}
}

// placeAnew requeues a task whose misplacement has been counted.
func placeAnew(c *cluster.Cluster, now time.Time, j *cluster.Job, task *schema.Task) {
	if task.Misplacements == 1 { // The node has reported what was wrong, so there is no need to wait.
		c.Requeue(j, task.Index, time.Time{})
	} else {
		c.Requeue(j, task.Index, now.Add(backoffAfter(task.Misplacements-2)))
	}
}

// applyPolicies requeues a task if on_evict or restart says so. An interrupted one waits until yieldEnd, if that is set.
func applyPolicies(c *cluster.Cluster, now time.Time, j *cluster.Job, task *schema.Task, ending ending, yieldEnd time.Time) {
	mayRetry := j.Spec.Restart == schema.RestartOnFailure && task.Restarts < j.Spec.MaxRestarts
	switch {
	case ending == timedOut && j.Spec.OnTimeLimit == schema.RequeueOnTimeLimit && task.TimeLimitRequeues < schema.MaxTimeLimitRequeues:
		// As the older job it would take its own room again at once. The pause gives those who wait their turn.
		c.Requeue(j, task.Index, now.Add(firstBackoff))
		task.TimeLimitRequeues++
	case ending == timedOut:
	case ending == interrupted && j.Spec.OnEvict == schema.FailOnEvict:
	case ending == interrupted:
		c.Requeue(j, task.Index, yieldEnd)
	case ending == requeued, ending == released && !j.Spec.IsGang():
		c.Requeue(j, task.Index, time.Time{})
	case j.IsService || mayRetry && (ending == failed || ending == misplaced):
		task = c.EditTask(j, task.Index)
		if !now.Before(task.Attempt.EndOf(goodWhile)) {
			task.Streak = 0
		}
		c.Requeue(j, task.Index, now.Add(backoffAfter(task.Streak)))
		task.Restarts++
		task.Streak++
	}
}

// mayPlaceAnew reports whether some tasks that have just been misplaced get another try.
func mayPlaceAnew(j *cluster.Job, tasks []schema.Task) bool {
	if tasks[0].Misplacements < maxMisplacements {
		return true
	}
	faulty := policy.FaultyNodes(tasks)
	return fitsOnIdle(j, func(n *cluster.Node) bool { return !faulty[n.Name()] })
}
