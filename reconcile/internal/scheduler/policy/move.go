package policy

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
)

// A running job that has changed queue is held to the limits that it has newly come under. Those of
// the queues above both the old one and the new count it as before.

// OverflowAfterMove returns a limit that a job's running tasks pass since they left a queue.
func OverflowAfterMove(c *cluster.Cluster, j *cluster.Job, from *cluster.Queue) (first Overflow, isFound bool) {
	for _, a := range j.SortedAttempts() {
		if isFound {
			break
		}
		variant := a.Variant()
		overflows(variant, variant.Class.Total, true, BothMoments, func(over Overflow) bool {
			first, isFound = over, !over.Owner(c).Includes(from)
			return !isFound
		})
	}
	return first, isFound
}

// CrowdedAfterMove returns a queue whose max_running_jobs a running job passes since it left another, or nil.
func CrowdedAfterMove(j *cluster.Job, from *cluster.Queue) *cluster.Queue {
	return j.Queue.Nearest(func(q *cluster.Queue) bool {
		return q.MaxRunningJobs != nil && q.RunningJobs > *q.MaxRunningJobs && !q.Includes(from)
	})
}
