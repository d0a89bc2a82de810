package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/mix"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Job is a live job. Each task that has ever been placed is in one of Attempts, Backoffs and
// Requeued, unless it has ended for good.
type Job struct {
	*schema.Job
	*Settings
	*jobState
}

// jobState is what a job shares with its variants.
type jobState struct {
	// Base is the job itself. variantJobs is nil until Variants is asked for them. See variant.go.
	Base        *Job
	variantJobs []*Job
	// Attempts holds the tasks that hold room, and Backoffs those that wait out a back-off.
	Attempts map[int]*Attempt
	Backoffs map[int]*Timer
	// Requeued lists the tasks that have run before and may be placed again, in ascending order.
	Requeued []int
	// Deadline is the end of its max_wait, or nil.
	Deadline *Timer
	// Neighbour is the job in the census. It is nil if the job has neither tags nor rules about neighbours.
	Neighbour *neighbours.Job
	// Reservations holds one hold, or a claim for each of some placements.
	Reservations []*Reservation
	// CountsAsRunning says that it has a task on a node, or a claim.
	CountsAsRunning bool

	order    jobOrder
	gpuTasks gpuTasks
	// changedAt is the last change to its record that has been taken.
	changedAt Mark
	hasEnded  bool
}

// CompareIDs orders jobs by id, and so by age.
func CompareIDs(a, b *Job) int { return cmp.Compare(a.ID, b.ID) }

// ReadyTasks counts the tasks that wait for nothing but a placement.
func (j *Job) ReadyTasks() int {
	if j.Verdict != "" {
		return 0
	}
	if len(j.Spec.AfterTask) > 0 { // Each gets its record as it is released.
		return len(j.Requeued)
	}
	return len(j.Requeued) + max(j.Spec.Replicas-len(j.Tasks), 0)
}

// WaitingTasks also counts those in back-off, and those that wait for another job's.
func (j *Job) WaitingTasks() int { return j.ReadyTasks() + len(j.Backoffs) + j.AwaitingTasks() }

// ClaimedTasks counts the ready tasks that have a claim.
func (j *Job) ClaimedTasks() int {
	if j.Reservation != schema.Claim {
		return 0
	}
	return len(j.Reservations) * j.Class.Tasks
}

// IsArray reports whether the job has several tasks that are placed one at a time.
func (j *Job) IsArray() bool { return max(j.Spec.Replicas, len(j.Tasks)) > j.Class.Tasks }

// TogetherWith returns the tasks that are placed and end with one task, itself included.
func (j *Job) TogetherWith(index int) []schema.Task {
	if j.Spec.IsGang() {
		return j.Tasks
	}
	return j.Tasks[index : index+1]
}

// SortedAttempts returns the job's attempts by task.
func (j *Job) SortedAttempts() []*Attempt {
	return slices.SortedFunc(maps.Values(j.Attempts), CompareAttempts)
}

// AccountIn returns nil if a change of the configuration has left the job's queue out of a partition.
func (j *Job) AccountIn(p *Partition) *Account {
	if p != j.Partition {
		return p.Accounts[j.Spec.Queue]
	}
	return j.Account
}

// recount follows a change in whether the job has a task on a node, or a claim.
func (j *Job) recount() {
	isRunning := len(j.Attempts)+j.ClaimedTasks() > 0
	if isRunning == j.CountsAsRunning {
		return
	}
	j.CountsAsRunning = isRunning
	change := -1
	if isRunning {
		change = 1
	}
	for q := j.Queue; q != nil; q = q.Parent {
		q.countRunning(j, change)
	}
	j.Queue.countPriority(j.Spec.Priority, change)
	if j.Account != nil && isRunning {
		j.Account.Running[j.Base] = struct{}{}
	} else if j.Account != nil {
		delete(j.Account.Running, j.Base)
	}
}

// Predecessor returns the older run of a declared job that must end first, or nil.
func (c *Cluster) Predecessor(j *Job) *Job {
	if j.Declared && j.Rolling == nil && c.declared[j.Name][0].ID != j.ID {
		return c.declared[j.Name][0]
	}
	return nil
}

// Submit adds a new job, and lets the mix learn of it.
func (c *Cluster) Submit(record schema.Job) *Job {
	j := c.Add(record)
	if c.Mix.IsOutdatedBy(j.Job, j.Class.Largest()) {
		c.setMix(c.Mix.Sample(c.classes.requests(), j.ID, len(c.Jobs)))
	}
	return j
}

// setMix is told whether packing may prefer other nodes under the next mix.
func (c *Cluster) setMix(next mix.Mix, differs bool) {
	before := c.Mix
	c.Mix = next
	if differs {
		c.Versions.Mix++
	}
	if next.HasFiltersOf(&before) {
		return
	}
	for _, p := range c.Partitions {
		for _, n := range p.Nodes {
			if passed := next.PassedBy(n.Machine); passed != n.MixFilters {
				n.MixFilters = passed
				c.changes.add(n)
			}
		}
	}
}

// Add makes a copy of a record a live job.
func (c *Cluster) Add(record schema.Job) *Job {
	c.NoteInput()
	j := c.indexJob(new(copyJob(&record)))
	c.journal.jobChanged(j.Job)
	c.jobChanged(j)
	return j
}

func (c *Cluster) indexJob(record *schema.Job) *Job {
	j := newJob(record, c.settingsOf(record.Spec))
	c.Jobs[j.ID] = j
	c.byID.add(j)
	c.classes.countJob(j, 1)
	j.Neighbour = c.neighbourOf(j)
	if j.Evictions > 0 {
		c.evictors[j] = struct{}{}
	}
	if j.Declared {
		c.declared[j.Name] = sorted.Insert(c.declared[j.Name], j, CompareIDs)
	}
	if j.Rolling != nil {
		c.rolling = sorted.Insert(c.rolling, j, CompareIDs)
	}
	for index := range j.Tasks {
		switch task := &j.Tasks[index]; {
		case task.State.HoldsRoom():
			c.attach(c.StoredAttempt(j, index))
		case task.State == schema.TaskPending:
			c.indexPending(j, index)
		}
	}
	for allocations := range slices.Chunk(j.Reserved, j.Class.Tasks) {
		c.indexReservation(c.variantFor(j, allocations), allocations)
	}
	if j.HoldsOnlyLimit {
		c.indexReservation(j.Variants()[min(j.HeldVariant, j.CountVariants()-1)], nil)
	}
	c.indexOrder(j)
	return j
}

// SetVerdict records how a job ends. No task of it is placed after that.
func (c *Cluster) SetVerdict(j *Job, verdict schema.JobState, message string) {
	j.Verdict = verdict
	j.Message = words.Bounded(message)
	c.journal.jobChanged(j.Job)
	c.jobChanged(j)
}

// Finish ends a job that has a verdict, and no task that runs or waits.
func (c *Cluster) Finish(now time.Time, j *Job) {
	j.EndedAt = now
	c.journal.jobChanged(j.Job)
	c.clearDeadline(j)
	c.unindexOrder(j)
	c.classes.countJob(j, -1)
	delete(c.Jobs, j.ID)
	c.byID.remove(j)
	delete(c.evictors, j)
	if !j.Declared {
		return
	}
	isEnded := func(other *Job) bool { return other == j }
	c.rolling = slices.DeleteFunc(c.rolling, isEnded)
	runs := slices.DeleteFunc(c.declared[j.Name], isEnded)
	if len(runs) == 0 {
		delete(c.declared, j.Name)
		return
	}
	c.declared[j.Name] = runs
	c.jobChanged(runs[0])
}

// DropAdmin makes a job no longer an admin's. That sways no decision.
func (c *Cluster) DropAdmin(j *Job) {
	if j.ByAdmin {
		j.ByAdmin = false
		c.journal.jobChanged(j.Job)
	}
}
