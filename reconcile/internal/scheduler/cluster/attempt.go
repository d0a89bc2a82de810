package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Spot is room for one task: a node, and the resources, devices and ports granted there.
type Spot struct {
	Node  *Node
	Grant *machine.Grant
	// Role is the index of the task's role.
	Role int
}

// CompareRoles orders spots as their tasks are numbered, but within a role.
func CompareRoles(a, b Spot) int { return cmp.Compare(a.Role, b.Role) }

// Occupant is a job's task in a spot: one that runs, one that has the spot reserved, or one in a trial.
type Occupant struct {
	Spot
	Job  *Job
	Need vector.Vector
	// tried is how often a trial has added it, less how often it has removed it.
	tried     int
	isInTrial bool
}

// At returns a task of the job in a spot, which does not count yet.
func (j *Job) At(spot Spot) *Occupant {
	return &Occupant{Spot: spot, Job: j, Need: j.Role(spot.Role).Class.Need()}
}

// TaskRole returns the role that the occupant is a task of.
func (o *Occupant) TaskRole() Role { return o.Job.Role(o.Role) }

// Account returns the occupant's queue in the partition that its node is in now, or nil.
func (o *Occupant) Account() *Account { return o.Job.AccountIn(o.Node.Partition) }

// Attempt is a task while it holds room. Its Need is what it was charged when it was placed,
// and its Job is no variant.
type Attempt struct {
	Occupant
	Index int
	// TimeLimit is nil if the attempt has none, or is stopping.
	TimeLimit *Timer
	// EndRank orders attempts by the end of their time limits. Those with none come last.
	EndRank int64
	// These repeat what its task and its job say, so that a scan of attempts reads nothing else.
	JobID      schema.JobID
	IsStopping bool
	Settings   *Settings
	PlacedAt   time.Time
	// Allowed is its record's TimeLimit.
	Allowed schema.Duration
	// window is nil unless a window could evict it.
	window *Timer
}

// CompareAttempts orders attempts by job and task.
func CompareAttempts(a, b *Attempt) int {
	return cmp.Or(cmp.Compare(a.JobID, b.JobID), cmp.Compare(a.Index, b.Index))
}

// Task returns the attempt's task.
func (a *Attempt) Task() *schema.Task { return &a.Job.Tasks[a.Index] }

// Record returns what is stored of the attempt.
func (a *Attempt) Record() *schema.Attempt { return &a.Task().Attempt }

// ID returns the attempt's id.
func (a *Attempt) ID() schema.AttemptID {
	return schema.AttemptID{Job: a.Job.ID, Task: a.Index, Number: a.Record().Number}
}

// IsInGang reports whether other tasks go if this one does.
func (a *Attempt) IsInGang() bool { return a.Settings.Class.Tasks > 1 }

// Together returns the attempts that go if this one does, less those that are stopping already.
func (a *Attempt) Together() []*Attempt {
	attempts := []*Attempt{a}
	if a.IsInGang() {
		attempts = a.Job.SortedAttempts()
	}
	return slices.DeleteFunc(attempts, func(a *Attempt) bool { return a.IsStopping })
}

// Attempt returns the attempt with an id if it still holds room, or nil.
func (c *Cluster) Attempt(id schema.AttemptID) *Attempt {
	if j := c.Jobs[id.Job]; j != nil {
		if a := j.Attempts[id.Task]; a != nil && a.ID() == id {
			return a
		}
	}
	return nil
}

// StoredAttempt returns a task's newest attempt in the room that its record names, on a known node.
// It does not count yet.
func (c *Cluster) StoredAttempt(j *Job, index int) *Attempt {
	allocation := &j.Tasks[index].Attempt.Allocation
	n := c.Nodes[allocation.Node]
	a := &Attempt{Occupant: *j.At(j.RoleOf(index).storedSpot(n, allocation)), Index: index}
	if need := c.needOf(allocation); !slices.Equal(need, a.Need) {
		a.Need = need
	}
	return a
}

// needOf returns what a stored allocation takes. Its GPUs have the type that their node has now.
func (c *Cluster) needOf(allocation *schema.Allocation) vector.Vector {
	need := c.Axes.Vector(allocation.Resources)
	need[c.Nodes[allocation.Node].TypeAxis] = need[vector.GPU]
	return need
}

func (c *Cluster) attach(a *Attempt) {
	j := a.Job
	a.JobID, a.Settings = j.ID, j.Settings
	a.IsStopping, a.PlacedAt = a.Record().Stop != nil, a.Record().PlacedAt
	if len(j.Attempts) == 0 {
		j.Attempts = map[int]*Attempt{}
	}
	j.Attempts[a.Index] = a
	j.gpuTasks.count(a.Record(), 1)
	a.Node.Attempts = sorted.Insert(a.Node.Attempts, a, CompareAttempts)
	j.recount()
	c.countAttempt(a, true)
	c.measure(a.Node)
	c.armTimeLimit(a)
	c.ArmWindow(a, time.Time{})
	c.watchAttempt(a)
}

func (c *Cluster) detach(a *Attempt) {
	c.clearTimeLimit(a)
	c.clearWindow(a)
	c.countAttempt(a, false)
	a.Node.Attempts = sorted.Remove(a.Node.Attempts, a, CompareAttempts)
	c.measure(a.Node)
	delete(a.Job.Attempts, a.Index)
	a.Job.gpuTasks.count(a.Record(), -1)
	a.Job.recount()
}

// countAttempt makes an attempt count as its state says, or makes it stop counting.
func (c *Cluster) countAttempt(a *Attempt, counts bool) {
	c.isSettled = false
	c.noteUse(a)
	stop := a.Record().Stop
	if stop == nil {
		c.count(&a.Occupant, vector.Always.Counted(counts))
		return
	}
	times := vector.OnlyNow.Counted(counts)
	c.count(&a.Occupant, times)
	if stop.Cause == schema.StopEvicted {
		a.Node.Partition.InGrace.Add(a.Need, times[vector.Now])
	}
}

// count adds an occupant to every sum. The caller then measures the node.
func (c *Cluster) count(o *Occupant, times vector.Times) {
	c.occupy(o, times)
	n, j := o.Node, o.Job
	if !n.IsPresent() && !n.Node.Lost {
		// Only the room in use on such a node counts as capacity.
		n.Partition.Capacity.Add(o.Need, times[vector.Now])
	}
	if account := o.Account(); account != nil {
		account.Charge(o.Need, times)
		account.Users.charge(j.Spec.User, o.Need, times)
	}
	j.Queue.chargeUser(j.Spec.User, o.Need, times)
}

// occupy adds an occupant to its node's loads and to the census.
func (c *Cluster) occupy(o *Occupant, times vector.Times) {
	for moment, count := range times {
		if count > 0 {
			o.Node.Loads[moment].Add(o.Grant)
		} else if count < 0 {
			o.Node.Loads[moment].Remove(o.Grant)
		}
	}
	if o.Job.Neighbour != nil {
		c.Census.Count(o.TaskRole().Neighbour, o.Node.Attributes, times)
	}
}
