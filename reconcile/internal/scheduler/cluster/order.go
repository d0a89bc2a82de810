package cluster

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// order indexes the jobs that wait for others.
type order struct {
	// dependants holds the live jobs that name a job, which may itself have finished or be yet to come.
	// taskDependants holds those of them that wait for its single tasks.
	dependants, taskDependants dependants
	// reviews holds the jobs that may have to end, or to pass on news, since something that they wait for has ended.
	reviews heap.Heap[*Timer]
}

// dependants maps a job's id to some jobs that wait for it.
type dependants map[schema.JobID]map[*Job]struct{}

func (d dependants) add(id schema.JobID, j *Job) {
	if d[id] == nil {
		d[id] = map[*Job]struct{}{}
	}
	d[id][j] = struct{}{}
}

func (d dependants) remove(id schema.JobID, j *Job) {
	delete(d[id], j)
	if len(d[id]) == 0 {
		delete(d, id)
	}
}

func (d dependants) of(id schema.JobID) []*Job {
	if len(d[id]) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(d[id]), CompareIDs)
}

// jobOrder is one job's part of that.
type jobOrder struct {
	// begin and review are nil while they are not in a heap.
	begin, review *Timer
	// awaiting holds the pending tasks that wait for another job's task.
	awaiting map[int]struct{}
	// missed lists the tasks that were cancelled for such a task, and that its own dependants have yet to hear of.
	missed []int
}

// AwaitingTasks counts the tasks that wait for the same task of another job.
func (j *Job) AwaitingTasks() int {
	if j.Verdict != "" {
		return 0
	}
	if len(j.Spec.AfterTask) == 0 { // Only in a rollout do any.
		return len(j.order.awaiting)
	}
	return len(j.order.awaiting) + max(j.Spec.Replicas-len(j.Tasks), 0)
}

// Dependants returns the live jobs that name a job, by id.
func (c *Cluster) Dependants(id schema.JobID) []*Job { return c.order.dependants.of(id) }

// HasDependants reports whether there are any.
func (c *Cluster) HasDependants(id schema.JobID) bool { return len(c.order.dependants[id]) > 0 }

// TaskDependants returns those of them that wait for its single tasks.
func (c *Cluster) TaskDependants(id schema.JobID) []*Job { return c.order.taskDependants.of(id) }

// Record returns a job that is live, or whose end has yet to be taken from the journal, or else nil.
func (c *Cluster) Record(id schema.JobID) *schema.Job {
	if j := c.Jobs[id]; j != nil {
		return j.Job
	}
	if position, hasChanged := c.journal.positions[id]; hasChanged {
		return c.journal.changes[position].Job
	}
	return nil
}

func (c *Cluster) indexOrder(j *Job) {
	for _, dependency := range j.Dependencies {
		c.order.dependants.add(dependency.Job, j)
		if dependency.Requires == schema.AfterTask {
			c.order.taskDependants.add(dependency.Job, j)
		}
	}
	for position := range j.Tasks {
		if j.Tasks[position].Missed != 0 {
			j.order.missed = append(j.order.missed, position)
		}
	}
	if len(j.order.missed) > 0 || slices.ContainsFunc(j.Dependencies, schema.Dependency.IsBroken) {
		c.AskForReview(j)
	}
	c.armBegin(j)
	c.armDeadline(j)
}

func (c *Cluster) unindexOrder(j *Job) {
	for _, dependency := range j.Dependencies {
		c.order.dependants.remove(dependency.Job, j)
		c.order.taskDependants.remove(dependency.Job, j)
	}
	if j.order.review != nil {
		c.order.reviews.Remove(j.order.review)
	}
	j.order.review, j.order.missed = nil, nil
	c.clearBegin(j)
}

func (c *Cluster) armBegin(j *Job) {
	c.clearBegin(j)
	if j.Deferred && j.Spec.Begin != 0 {
		j.order.begin = &Timer{At: j.Spec.Begin.Time(), Kind: BeginTimer, Job: j}
		c.timers.Put(j.order.begin)
	}
}

func (c *Cluster) clearBegin(j *Job) {
	if j.order.begin != nil {
		c.timers.Remove(j.order.begin)
		j.order.begin = nil
	}
}

func (c *Cluster) armDeadline(j *Job) {
	c.clearDeadline(j)
	if at, isSet := j.WaitEnds(); isSet {
		j.Deadline = &Timer{At: at, Kind: MaxWaitTimer, Job: j}
		c.deadlines.Put(j.Deadline)
	}
}

// SetDependencies has a job wait for other runs than before.
func (c *Cluster) SetDependencies(j *Job, dependencies []schema.Dependency) {
	if slices.Equal(j.Dependencies, dependencies) {
		return
	}
	c.unindexOrder(j)
	j.Dependencies = dependencies
	c.indexOrder(j)
	c.journal.jobChanged(j.Job)
}

// SetOutcome records in a job how the run that one of its dependencies names has ended.
func (c *Cluster) SetOutcome(j *Job, position int, ended schema.Dependency) {
	j.Dependencies = slices.Clone(j.Dependencies)
	j.Dependencies[position] = ended
	c.journal.jobChanged(j.Job)
	if ended.IsBroken() {
		c.AskForReview(j)
	}
}

// SetDeferred closes or opens the gate of a job that has not started. Its waits count from the opening.
func (c *Cluster) SetDeferred(now time.Time, j *Job, isDeferred bool) {
	if isDeferred != j.Deferred {
		j.Deferred, j.EligibleAt = isDeferred, now
		if isDeferred {
			j.EligibleAt = time.Time{}
		}
		c.armDeadline(j)
		c.journal.jobChanged(j.Job)
		c.jobChanged(j)
	}
	// The timer is set anew also if it has fired, since the clock may have gone back since.
	if j.Spec.Begin.IsAfter(now) {
		c.armBegin(j)
	} else {
		c.clearBegin(j)
	}
}

// GrowTasks gives a job records for so many tasks. Those that it adds are pending, and have had no attempt.
func (c *Cluster) GrowTasks(j *Job, count int) {
	if count <= len(j.Tasks) {
		return
	}
	awaits := j.TaskPredecessors()
	for position := len(j.Tasks); position < count; position++ {
		j.Tasks = append(j.Tasks, schema.Task{Index: position, State: schema.TaskPending, Awaits: awaits})
		c.journal.taskChanged(j.Job, position)
		c.indexPending(j, position)
	}
}

// TaskPredecessors returns the runs for whose tasks the job's own wait.
func (j *Job) TaskPredecessors() (ids []schema.JobID) {
	for _, dependency := range j.Dependencies {
		if dependency.Requires == schema.AfterTask {
			ids = append(ids, dependency.Job)
		}
	}
	return ids
}

// SetAwaits has a task that was never placed wait for the same task of some jobs. With none, it is ready.
func (c *Cluster) SetAwaits(j *Job, position int, ids []schema.JobID) {
	task := c.EditTask(j, position)
	task.Awaits, task.Missed = nil, 0
	if len(ids) > 0 {
		task.Awaits = ids
	}
	c.Requeue(j, position, time.Time{})
}

// Miss cancels a task, since the same task of another job has not succeeded.
func (c *Cluster) Miss(j *Job, position int, other schema.JobID) {
	c.SetFinal(j, position, schema.TaskCancelled)
	j.Tasks[position].Missed = other
	j.order.missed = append(j.order.missed, position)
	c.AskForReview(j)
}

// indexAwaiting takes a pending task, and reports whether it waits for another job's.
func (j *Job) indexAwaiting(position int) bool {
	if len(j.Tasks[position].Awaits) == 0 {
		return false
	}
	if j.order.awaiting == nil {
		j.order.awaiting = map[int]struct{}{}
	}
	j.order.awaiting[position] = struct{}{}
	return true
}

// AskForReview has Reviews yield a job. It is due at once.
func (c *Cluster) AskForReview(j *Job) {
	if j.order.review == nil {
		j.order.review = &Timer{At: j.SubmittedAt, Kind: ReviewTimer, Job: j}
		c.order.reviews.Put(j.order.review)
	}
}

// Reviews takes and yields the jobs that are up for review, also those that come up meanwhile,
// each with the tasks that it has missed since its last.
func (c *Cluster) Reviews() iter.Seq2[*Job, []int] {
	return func(yield func(*Job, []int) bool) {
		for c.order.reviews.Len() > 0 {
			j := c.order.reviews.Top().Job
			c.order.reviews.Remove(j.order.review)
			missed := j.order.missed
			j.order.review, j.order.missed = nil, nil
			if !yield(j, missed) {
				return
			}
		}
	}
}
