package view

import (
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// timeLimitOf returns the limit of the attempts that run or ran, or else the one that the next would get.
func (r *Reader) timeLimitOf(job *schema.Job) schema.Duration {
	for index := range job.Tasks {
		if task := &job.Tasks[index]; task.State.HoldsRoom() || job.Finished() && task.Attempt.Number > 0 {
			return task.Attempt.TimeLimit
		}
	}
	return r.Live.Spec.TimeLimitOf(job.Spec)
}

// deadlineOf is zero for a task that holds no room or has no limit.
func deadlineOf(task *schema.Task) time.Time {
	if !task.State.HoldsRoom() || task.Attempt.TimeLimit == 0 {
		return time.Time{}
	}
	return task.Attempt.EndOf(task.Attempt.TimeLimit)
}

// addUse adds what an ended attempt was measured to use, if anything, and what that is set against.
func addUse(view *api.Task, node *schema.Node, attempt *schema.Attempt) {
	if attempt.Exit.Used == (schema.Consumption{}) {
		return
	}
	view.Used = attempt.Exit.Used
	view.Charge = copyOf(attempt.Resources)
	if len(attempt.GPUs) > 0 {
		mebibytes, _ := strconv.ParseInt(node.Attributes[schema.GPUMemoryAttribute], 10, 32) // 0 is unknown.
		view.GPUMemory = schema.Quantity(mebibytes << 20)
	}
}
