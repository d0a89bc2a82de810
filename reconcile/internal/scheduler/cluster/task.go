package cluster

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// EditTask returns a task for the caller to change what no index depends on: its counts of restarts, or why it was stopped.
func (c *Cluster) EditTask(j *Job, index int) *schema.Task {
	c.journal.taskChanged(j.Job, index)
	return &j.Tasks[index]
}

// Requeue has a task that holds no room wait for its next attempt. notBefore is the end of its back-off, or zero.
func (c *Cluster) Requeue(j *Job, index int, notBefore time.Time) {
	c.unindexPending(j, index)
	task := c.EditTask(j, index)
	task.State, task.NotBefore = schema.TaskPending, notBefore
	c.indexPending(j, index)
	c.jobChanged(j)
}

// SetFinal gives a task that holds no room a state in which it does not wait.
func (c *Cluster) SetFinal(j *Job, index int, state schema.TaskState) {
	c.unindexPending(j, index)
	task := c.EditTask(j, index)
	task.State, task.NotBefore = state, time.Time{}
	c.jobChanged(j)
}

func (c *Cluster) indexPending(j *Job, index int) {
	if j.indexAwaiting(index) {
		return
	}
	notBefore := j.Tasks[index].NotBefore
	if notBefore.IsZero() {
		position, _ := slices.BinarySearch(j.Requeued, index)
		j.Requeued = slices.Insert(j.Requeued, position, index)
		return
	}
	if j.Backoffs == nil {
		j.Backoffs = map[int]*Timer{}
	}
	j.Backoffs[index] = &Timer{At: notBefore, Kind: BackoffTimer, Job: j, Task: index}
	c.timers.Put(j.Backoffs[index])
	j.noteBackoff(index)
}

func (c *Cluster) unindexPending(j *Job, index int) {
	delete(j.order.awaiting, index)
	if backoff := j.Backoffs[index]; backoff != nil {
		c.timers.Remove(backoff)
		delete(j.Backoffs, index)
		j.noteBackoff(index)
	} else if position, isFound := slices.BinarySearch(j.Requeued, index); isFound && position == 0 {
		j.Requeued = j.Requeued[1:] // A job's end takes them all in order, and must not move the rest each time.
	} else if isFound {
		j.Requeued = slices.Delete(j.Requeued, position, position+1)
	}
}

// takeNextTask returns the task that is placed next: one that has run before, or else a new one.
func (j *Job) takeNextTask() *schema.Task {
	if len(j.Requeued) == 0 {
		j.Tasks = append(j.Tasks, schema.Task{Index: len(j.Tasks)})
		return &j.Tasks[len(j.Tasks)-1]
	}
	task := &j.Tasks[j.Requeued[0]]
	j.Requeued = j.Requeued[1:]
	return task
}

// keptAttempts is how many of a task's earlier attempts stay on record.
const keptAttempts = 9

// Start gives the job's next tasks their spots.
func (c *Cluster) Start(now time.Time, j *Job, spots []Spot) {
	c.clearDeadline(j)
	c.setPatience(j, nil)
	for position, spot := range spots {
		task := j.takeNextTask()
		if task.Attempt.Number > 0 {
			task.Earlier = append(slices.Clip(task.Earlier[max(len(task.Earlier)+1-keptAttempts, 0):]), task.Attempt)
		}
		task.State = schema.TaskStarting
		task.Attempt = schema.Attempt{Number: task.Attempt.Number + 1, Allocation: j.allocation(position, spot), PlacedAt: now, TimeLimit: j.TimeLimit}
		a := &Attempt{Occupant: *j.At(spot), Index: task.Index}
		a.Job = j.Base
		c.attach(a)
		c.ArmWindow(a, now) // A window that is due has let it in.
		c.journal.happened(Placed, a)
	}
	c.Activity.Placements++
	c.jobChanged(j)
}

func (j *Job) allocation(position int, spot Spot) schema.Allocation {
	role := j.Role(spot.Role)
	return spot.Node.Allocation(role.RequestOf(position), spot.Grant, role.Class.Charge)
}

// MarkStarted records that an attempt's process runs. A repeated report is ignored.
func (c *Cluster) MarkStarted(a *Attempt, at time.Time) {
	task := a.Task()
	if !task.Attempt.StartedAt.IsZero() {
		return
	}
	task.Attempt.StartedAt = at
	if task.State == schema.TaskStarting {
		task.State = schema.TaskRunning
	}
	c.journal.happened(Started, a)
	c.noteService(a.Job)
}

// maxFolderBytes is the longest path that Linux takes.
const maxFolderBytes = 4096

// Observe records how long an attempt has been frozen in all, and the folder that its node keeps for it.
func (c *Cluster) Observe(a *Attempt, frozen schema.Duration, folder string) {
	record := a.Record()
	if folder != record.Folder && len(folder) <= maxFolderBytes {
		record.Folder = folder
		c.journal.taskChanged(a.Job.Job, a.Index)
	}
	if frozen <= record.Frozen {
		return
	}
	record.Frozen = frozen
	c.journal.taskChanged(a.Job.Job, a.Index)
	if a.TimeLimit != nil {
		c.resetTimeLimit(a)
	}
}

// Stop asks for an attempt to end. The first cause stands.
func (c *Cluster) Stop(now time.Time, a *Attempt, stop schema.Stop) {
	if a.IsStopping {
		return
	}
	c.SetIdle(a, schema.IdleRule{})
	stop.At = now
	stop.Grace = c.Spec.GraceOf(a.Job.Spec)
	stop.Message = words.Bounded(stop.Message)
	c.clearTimeLimit(a)
	c.clearWindow(a)
	c.countAttempt(a, false)
	a.Task().State = schema.TaskStopping
	a.Record().Stop = &stop
	a.IsStopping = true
	c.countAttempt(a, true)
	c.measure(a.Node)
	c.journal.happened(StopAsked, a)
}

// End frees the room of an attempt whose processes are gone. Requeue or SetFinal must follow.
func (c *Cluster) End(a *Attempt, exit schema.Exit) {
	c.SetIdle(a, schema.IdleRule{})
	c.detach(a)
	c.describeIdleness(a.Job)
	a.Record().Exit, a.Record().Pull = &exit, nil
	c.journal.happened(Ended, a)
	a.Record().Stints = nil // The event has them.
}

// Resume gives a StoredAttempt its room again, after it has ended with a node that was lost.
func (c *Cluster) Resume(now time.Time, a *Attempt) {
	j, task := a.Job, a.Task()
	c.unindexPending(j, a.Index)
	task.State = schema.TaskRunning
	if task.Attempt.StartedAt.IsZero() {
		task.State = schema.TaskStarting
	}
	task.Attempt.Stop, task.Attempt.Exit = nil, nil
	if !task.Attempt.StartedAt.IsZero() { // Else the loss has charged nothing, and all of its time is still to pay.
		task.Attempt.ReinstatedAt = now
	}
	if isLonger(j.TimeLimit, task.Attempt.TimeLimit) {
		task.Attempt.TimeLimit = j.TimeLimit
	}
	c.attach(a)
	c.describeIdleness(j)
	c.journal.happened(Reinstated, a)
	c.jobChanged(j)
}
