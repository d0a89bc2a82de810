package lifecycle

import (
	"cmp"
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// ending is what the end of an attempt means for its task. A gang follows the highest of its
// tasks' endings: when a node is lost, the other tasks often fail before anyone knows why.
type ending int

const (
	// released is an attempt that was stopped for the sake of its job.
	released ending = iota
	succeeded
	failed
	// misplaced is an attempt that its node could not start. It follows failed, since the
	// rest of a gang may fail for want of it.
	misplaced
	// requeued is an attempt that was stopped in order to run again. It follows failed for the same reason.
	requeued
	// interrupted is an attempt that lost its room through no fault of its own.
	interrupted
	timedOut
)

func endingOf(attempt *schema.Attempt) ending {
	exit, stop := attempt.Exit, attempt.Stop
	switch {
	case exit.Kind == schema.ExitOwn && stop != nil && stop.Cause == schema.StopRequeued:
		return requeued // A task that requeues itself and exits may be quicker than the order to stop it.
	case exit.Kind == schema.ExitOwn && exit.Code == 0:
		return succeeded
	case exit.Kind == schema.ExitOwn && exit.Warned:
		return timedOut
	case exit.Kind == schema.ExitOwn:
		return failed
	case exit.Kind == schema.ExitMisplaced:
		return misplaced
	case stop == nil || stop.Cause == schema.StopEvicted || exit.Kind == schema.ExitLost && (stop.Cause == schema.StopGang || stop.Cause == schema.StopRequeued):
		return interrupted
	case stop.Cause == schema.StopRequeued:
		return requeued
	case stop.Cause == schema.StopTimeLimit:
		return timedOut
	default:
		return released
	}
}

// state returns the state of a task that does not run again after this ending.
func (e ending) state() schema.TaskState {
	return [...]schema.TaskState{
		released: schema.TaskCancelled, requeued: schema.TaskCancelled, succeeded: schema.TaskSucceeded, failed: schema.TaskFailed,
		misplaced: schema.TaskFailed, interrupted: schema.TaskFailed, timedOut: schema.TaskTimedOut,
	}[e]
}

// worstTask returns the task with the highest ending, and among those the first to end.
func worstTask(tasks []schema.Task) (worst *schema.Task, highest ending) {
	for index := range tasks {
		task := &tasks[index]
		if task.Attempt.Number == 0 { // It was cancelled before its first placement.
			continue
		}
		ending := endingOf(&task.Attempt)
		if worst == nil || ending > highest || ending == highest && task.Attempt.Exit.At.Before(worst.Attempt.Exit.At) {
			worst, highest = task, ending
		}
	}
	return worst, highest
}

// verdictOf judges a job whose tasks have all ended. An array has failed if any task did.
func verdictOf(j *cluster.Job) (schema.JobState, string) {
	tasks := uncancelledTasks(j)
	worst, highest := worstTask(tasks)
	failures := 0
	for index := range tasks {
		if task := &tasks[index]; task.State == schema.TaskFailed && !j.Spec.IsGang() {
			failures++
			if failures == 1 {
				worst, highest = task, failed
			}
		}
	}
	switch missed := describeMissed(j); {
	case highest == timedOut:
		return schema.JobTimedOut, DescribeEnd(j, worst)
	case failures > 1:
		return schema.JobFailed, fmt.Sprintf("%d of %d tasks failed; %s", failures, j.Spec.Replicas, DescribeEnd(j, worst))
	case highest >= failed:
		return schema.JobFailed, DescribeEnd(j, worst)
	case len(tasks) < j.Spec.Replicas:
		return schema.JobCancelled, fmt.Sprintf("%d of %s cancelled, and none failed", j.Spec.Replicas-len(tasks), words.Count(j.Spec.Replicas, "task"))
	case missed != "":
		return schema.JobCancelled, missed
	default:
		return schema.JobSucceeded, ""
	}
}

// DescribeEnd says how a task's newest attempt ended.
func DescribeEnd(j *cluster.Job, task *schema.Task) string {
	exit, stop := task.Attempt.Exit, task.Attempt.Stop
	message := cmp.Or(exit.Message, fmt.Sprintf("exited with code %d", exit.Code))
	if stop != nil && exit.Kind == schema.ExitStopped {
		message = stop.Message
	}
	if role, _ := j.Spec.RoleOf(task.Index); role != "" {
		return fmt.Sprintf("task %d (role %s): %s", task.Index, role, message)
	}
	if j.Spec.Replicas > 1 || len(j.Spec.Indexes) > 0 {
		return fmt.Sprintf("task %d: %s", j.Spec.IndexAt(task.Index), message)
	}
	return message
}

// WorstTask returns the task whose end decides what becomes of a gang whose tasks have all ended.
func WorstTask(j *cluster.Job) *schema.Task {
	worst, _ := worstTask(j.Tasks)
	return worst
}
