// Package lifecycle says what follows an event in the life of a job: whether a task that has ended
// runs again, when the rest of its gang is stopped, and how the job ends. It places nothing.
package lifecycle

import (
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// EvictedPrefix starts the message of every eviction.
const EvictedPrefix = "evicted: "

// Evict stops some attempts, which then follow their jobs' on_evict.
func Evict(c *cluster.Cluster, now time.Time, attempts []*cluster.Attempt, why string) {
	for _, a := range attempts {
		c.Stop(now, a, schema.Stop{Cause: schema.StopEvicted, Message: EvictedPrefix + why})
	}
}

// Requeue has a job's attempts, or only the one at a position, stop and wait again, and reports whether there was one.
// That includes those which are stopping at their time limit, since a program asks to go on when it gets that signal.
func Requeue(c *cluster.Cluster, now time.Time, j *cluster.Job, only *int, message string) (hasAny bool) {
	for _, a := range j.SortedAttempts() {
		switch {
		case only != nil && *only != a.Index:
		case !a.IsStopping:
			c.Stop(now, a, schema.Stop{Cause: schema.StopRequeued, Message: message})
			hasAny = true
		case j.Verdict == "" && a.Record().Stop.Cause == schema.StopTimeLimit:
			requeueTimedOut(c, j, j.TogetherWith(a.Index), message)
			hasAny = true
		}
	}
	return hasAny
}

// requeueTimedOut changes why some tasks were stopped. Those of a gang may have ended already.
func requeueTimedOut(c *cluster.Cluster, j *cluster.Job, tasks []schema.Task, message string) {
	for index := range tasks {
		if stop := tasks[index].Attempt.Stop; stop != nil && stop.Cause == schema.StopTimeLimit {
			changed := *stop
			changed.Cause, changed.Message = schema.StopRequeued, message
			c.EditTask(j, tasks[index].Index).Attempt.Stop = &changed
		}
	}
}

// Conclude gives a job its verdict, and lets no task of it go on.
func Conclude(c *cluster.Cluster, now time.Time, j *cluster.Job, verdict schema.JobState, message string) {
	c.SetVerdict(j, verdict, message)
	c.ReleaseAll(j, j.Reservation)
	for index := range j.Tasks {
		if j.Tasks[index].State == schema.TaskPending {
			c.SetFinal(j, index, schema.TaskCancelled)
		}
	}
	excuseEvicted(c, j)
	stopAll(c, now, j, schema.StopCancelled, message)
	finishIfDone(c, now, j)
}

func excuseEvicted(c *cluster.Cluster, j *cluster.Job) {
	for index := range j.Tasks {
		excuseIfEvicted(c, j, index)
	}
}

// excuseIfEvicted cancels an evicted task of a job that has succeeded or is cancelled. It would have run again, so it has not failed.
func excuseIfEvicted(c *cluster.Cluster, j *cluster.Job, index int) {
	task := &j.Tasks[index]
	if j.Verdict != schema.JobSucceeded && j.Verdict != schema.JobCancelled || task.State != schema.TaskFailed {
		return
	}
	if stop := task.Attempt.Stop; stop != nil && stop.Cause == schema.StopEvicted && endingOf(&task.Attempt) == interrupted {
		c.SetFinal(j, index, schema.TaskCancelled)
	}
}

// stopAll leaves out the attempts on a node that is just being lost, which end with it.
func stopAll(c *cluster.Cluster, now time.Time, j *cluster.Job, cause schema.StopCause, message string) {
	for _, a := range j.SortedAttempts() {
		if !a.Node.Node.Lost {
			c.Stop(now, a, schema.Stop{Cause: cause, Message: message})
		}
	}
}

// Resize follows a change of an array's replicas in place.
func Resize(c *cluster.Cluster, now time.Time, j *cluster.Job) {
	if j.Verdict != "" || j.Spec.IsGang() {
		return
	}
	if j.Rolling != nil {
		AwaitOlderRuns(c, j)
	}
	for index := range j.Tasks {
		switch state, isSurplus := j.Tasks[index].State, index >= j.Spec.Replicas; {
		case isSurplus && state.HoldsRoom():
			c.Stop(now, j.Attempts[index], schema.Stop{Cause: schema.StopSurplus, Message: fmt.Sprintf("replicas was lowered to %d", j.Spec.Replicas)})
		case isSurplus && state == schema.TaskPending:
			c.SetFinal(j, index, schema.TaskCancelled)
		case !isSurplus && (j.Tasks[index].Missed != 0 || j.CancelledTasks.Has(index)):
		case !isSurplus && state == schema.TaskCancelled:
			c.Requeue(j, index, time.Time{})
		}
	}
	finishIfDone(c, now, j)
}

// End follows the end of an attempt's last process.
func End(c *cluster.Cluster, now time.Time, a *cluster.Attempt, exit schema.Exit) {
	j, task := a.Job, a.Task()
	c.End(a, exit)
	ending := endingOf(&task.Attempt)
	c.SetFinal(j, a.Index, finalState(j, ending))
	followLeaders(c, now, a)
	judgeNode(c, now, a)
	switch stop := task.Attempt.Stop; {
	case j.Verdict != "":
		excuseIfEvicted(c, j, a.Index)
	case a.Index >= j.Spec.Replicas || j.CancelledTasks.Has(a.Index):
		if ending != succeeded || j.IsService {
			c.SetFinal(j, a.Index, schema.TaskCancelled)
		}
	case !j.Spec.IsGang():
		runAgain(c, now, j, j.TogetherWith(a.Index), ending)
	case len(j.Attempts) == 0:
		_, worst := worstTask(j.Tasks)
		runAgain(c, now, j, j.Tasks, worst)
	case stop != nil && (stop.Cause == schema.StopEvicted || stop.Cause == schema.StopGang): // The others were stopped with it.
	case exit.Warned: // The others may still be saving their work, and their time limit is near.
	case ending != released && (ending != succeeded || j.IsService):
		stopAll(c, now, j, schema.StopGang, DescribeEnd(j, task))
	}
	if exit.EpilogFailed {
		followFailedEpilog(c, j, a.Node.Name())
	}
	TaskEnded(c, now, j, a.Index)
}

// finishIfDone ends a job if no task of it runs or waits.
func finishIfDone(c *cluster.Cluster, now time.Time, j *cluster.Job) {
	if len(j.Attempts) > 0 || j.WaitingTasks() > 0 {
		return
	}
	if j.Verdict == "" {
		verdict, message := verdictOf(j)
		c.SetVerdict(j, verdict, message)
	}
	c.Finish(now, j)
	Announce(c, now, j.Job)
}
