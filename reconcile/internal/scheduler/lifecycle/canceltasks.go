package lifecycle

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// CancelTasks ends the tasks at some positions of a job that is no gang, and lets the others go on.
// It leaves alone those that have ended.
func CancelTasks(c *cluster.Cluster, now time.Time, j *cluster.Job, positions []int, message string) {
	c.GrowTasks(j, slices.Max(positions)+1)
	var cancelled, ended []int
	for _, position := range positions {
		switch {
		case j.Tasks[position].State == schema.TaskPending:
			c.SetFinal(j, position, schema.TaskCancelled)
			ended = append(ended, position)
		case j.Tasks[position].State.HoldsRoom():
			c.Stop(now, j.Attempts[position], schema.Stop{Cause: schema.StopCancelled, Message: message})
		default:
			continue
		}
		cancelled = append(cancelled, position)
	}
	c.MarkCancelled(j, cancelled)
	for len(j.Reservations) > j.ReadyTasks() {
		c.Release(j.Reservations[len(j.Reservations)-1])
	}
	TaskEnded(c, now, j, ended...)
}

// uncancelledTasks returns the tasks of a job that has ended, less those that CancelTasks has cut short or kept from running.
func uncancelledTasks(j *cluster.Job) []schema.Task {
	tasks := j.Tasks[:j.Spec.Replicas]
	if len(j.CancelledTasks) == 0 {
		return tasks
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(task schema.Task) bool {
		return task.State == schema.TaskCancelled && j.CancelledTasks.Has(task.Index)
	})
}
