// Package policy states each rule once: may this job start, may a task go to this node, who goes
// first, and may this task be evicted. A rule returns its cause, which package explain puts into
// words. The package keeps no state and changes nothing.
package policy

import (
	"math"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Gates is a set of causes that keep a job's next placement from being tried, however much room is free.
type Gates uint16

// The gates, in the order in which a job's reason prefers them.
const (
	// Replacing is an older run of a declared job that has not ended.
	Replacing Gates = 1 << iota
	// Deferred is a job that waits for others to end, or for its begin.
	Deferred
	// NoTaskReady is a job whose tasks all run, have ended, or wait for a back-off or another job's task.
	NoTaskReady
	// Claimed is a job whose ready tasks all have a claim.
	Claimed
	// JobPaused is a job that is paused itself.
	JobPaused
	// UserDisabled is a job of a user whom an admin has disabled.
	UserDisabled
	// Paused is a queue, at or above the job's, that starts nothing.
	Paused
	// Refused is a job that the configuration no longer allows. Its Refusal says why.
	Refused
	// MaxParallel is an array that runs as many tasks as it may.
	MaxParallel
	// Spent is a job with GPUs under a queue that waits for its next allowance.
	Spent
)

// GatesOf returns the gates that are closed to a job. One with none is pending.
//
// A gate may depend only on what the cluster reports through WatchJobs, or on the configuration.
func GatesOf(c *cluster.Cluster, j *cluster.Job) (closed Gates) {
	if c.Predecessor(j) != nil {
		closed |= Replacing
	}
	if j.Deferred {
		closed |= Deferred
	}
	if j.Spec.Paused {
		closed |= JobPaused
	}
	if c.IsDisabled(j.Spec.User) {
		closed |= UserDisabled
	}
	if PausedBy(j) != nil {
		closed |= Paused
	}
	if SpentBy(j) != nil {
		closed |= Spent
	}
	if j.Refusal != "" {
		closed |= Refused
	}
	switch tasks, placeable := j.Class.Tasks, PlaceableTasks(j); {
	case j.ReadyTasks() < tasks:
		closed |= NoTaskReady
	case placeable < tasks:
		closed |= MaxParallel
	case placeable-j.ClaimedTasks() < tasks:
		closed |= Claimed
	}
	return closed
}

// PausedBy returns the nearest paused queue at or above the job's, or nil.
func PausedBy(j *cluster.Job) *cluster.Queue {
	return j.Queue.Nearest(func(q *cluster.Queue) bool { return q.State == schema.QueuePaused })
}

// SpentBy returns the nearest queue whose allowance keeps the job waiting, or nil.
func SpentBy(j *cluster.Job) *cluster.Queue {
	if j.Class.Total[vector.GPU] == 0 {
		return nil
	}
	return j.Queue.Nearest(func(q *cluster.Queue) bool { return q.IsSpent && q.Allowance.Then == schema.WaitWhenSpent })
}

// PlaceableTasks counts the ready tasks that max_parallel allows.
func PlaceableTasks(j *cluster.Job) int {
	if most := j.Spec.MaxParallel; most > 0 {
		return min(j.ReadyTasks(), most-len(j.Attempts))
	}
	return j.ReadyTasks()
}

// MayKeepClaims reports whether a job could still use all the room that it has claimed.
func MayKeepClaims(c *cluster.Cluster, j *cluster.Job) bool {
	return GatesOf(c, j)&^Claimed == 0 && j.ClaimedTasks() <= PlaceableTasks(j)
}

// StandsApart reports whether a job may fare otherwise than another with the same request, user and
// queue, for its own tasks or reservations. The failure of one then says nothing about the other.
func StandsApart(j *cluster.Job) bool {
	return len(j.Attempts) > 0 || j.Reservation != "" || j.Rolling != nil
}

// Forever is longer than any time limit.
const Forever = schema.Duration(math.MaxInt64)

// IsOpenEnded reports whether nothing tells how long a job's task will run under some time limit. One
// that its user chose does. One that it has from its queue does only if that is no longer than AssumedRunTime.
func IsOpenEnded(job *cluster.Settings, limit schema.Duration) bool {
	return limit == 0 || !job.HasOwnLimit && limit > cluster.AssumedRunTime
}

// RunTime returns how long a job's task counts as lasting if it starts now.
func RunTime(j *cluster.Job) schema.Duration {
	switch {
	case j.IsService:
		return Forever
	case IsOpenEnded(j.Settings, j.TimeLimit):
		return cluster.AssumedRunTime
	default:
		return j.TimeLimit
	}
}
