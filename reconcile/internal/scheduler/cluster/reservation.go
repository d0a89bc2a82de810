package cluster

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Reservation is the room that is kept for one placement of a job. A claim counts at the later
// moment, as if its tasks ran. A hold counts nowhere: package reserve says whom it keeps out.
// A hold has no tasks while it keeps only the job's part of a limit.
type Reservation struct {
	// Job is the variant that the room is for.
	Job  *Job
	Kind schema.Reservation
	// Tasks and allocations say the same of each task.
	Tasks       []*Occupant
	allocations []schema.Allocation
	IsReleased  bool
}

// Spots returns the spot of each task.
func (r *Reservation) Spots() []Spot {
	spots := make([]Spot, len(r.Tasks))
	for index, task := range r.Tasks {
		spots[index] = task.Spot
	}
	return spots
}

// Nodes returns the nodes of the reservation, each once, by name.
func (r *Reservation) Nodes() []*Node {
	nodes := make([]*Node, len(r.Tasks))
	for index, task := range r.Tasks {
		nodes[index] = task.Node
	}
	slices.SortFunc(nodes, CompareNodes)
	return slices.Compact(nodes)
}

// AddTo adds the reservation's tasks on one node to a load.
func (r *Reservation) AddTo(load *machine.Load, n *Node) {
	for _, task := range r.Tasks {
		if task.Node == n {
			load.Add(task.Grant)
		}
	}
}

// Reservations returns those of a partition's jobs, oldest job first.
func (c *Cluster) Reservations(p *Partition, kind schema.Reservation) (found []*Reservation) {
	for _, j := range c.reserving[kind] {
		if j.Partition == p {
			found = append(found, j.Reservations...)
		}
	}
	return found
}

// Reserve keeps spots for the job's next placement. The job has no reservation of the other kind.
func (c *Cluster) Reserve(j *Job, kind schema.Reservation, spots []Spot) *Reservation {
	allocations := make([]schema.Allocation, len(spots))
	for position, spot := range spots {
		allocations[position] = j.allocation(position, spot)
	}
	j.Reservation, j.HoldsOnlyLimit = kind, len(spots) == 0
	if j.HoldsOnlyLimit {
		j.HeldVariant = j.Rank
	}
	j.Reserved = append(j.Reserved, allocations...)
	c.journal.reservedChanged(j.Job)
	r := c.indexReservation(j, allocations)
	c.Activity.Reservations++
	c.jobChanged(j)
	return r
}

func (c *Cluster) indexReservation(j *Job, allocations []schema.Allocation) *Reservation {
	r := &Reservation{Job: j, Kind: j.Reservation, allocations: allocations}
	for index := range allocations {
		n := c.Nodes[allocations[index].Node]
		r.Tasks = append(r.Tasks, j.At(j.RoleOf(index).storedSpot(n, &allocations[index])))
	}
	if len(j.Reservations) == 0 {
		c.reserving[r.Kind] = sorted.Insert(c.reserving[r.Kind], j.Base, CompareIDs)
	}
	j.Reservations = append(j.Reservations, r)
	c.book(r, true)
	j.recount()
	return r
}

// Release gives a reservation up.
func (c *Cluster) Release(r *Reservation) {
	j := r.Job
	c.journal.reservedChanged(j.Job)
	index := slices.Index(j.Reservations, r)
	j.Reservations = slices.Delete(j.Reservations, index, index+1)
	j.Reserved = slices.Concat(j.Reserved[:index*len(r.Tasks)], j.Reserved[(index+1)*len(r.Tasks):])
	if len(j.Reservations) == 0 {
		c.reserving[r.Kind] = sorted.Remove(c.reserving[r.Kind], j, CompareIDs)
		j.Reservation, j.Reserved, j.HoldsOnlyLimit = "", nil, false
		j.HeldVariant = 0
	}
	r.IsReleased = true
	c.book(r, false)
	j.recount()
	c.Activity.Reservations++
	c.jobChanged(j)
}

// ReleaseAll gives up a job's reservations of one kind.
func (c *Cluster) ReleaseAll(j *Job, kind schema.Reservation) {
	for len(j.Reservations) > 0 && j.Reservation == kind {
		c.Release(j.Reservations[len(j.Reservations)-1])
	}
}

// book makes a reservation count on its nodes, or makes it stop counting.
func (c *Cluster) book(r *Reservation, counts bool) {
	if r.Kind == schema.Claim {
		for _, task := range r.Tasks {
			c.count(task, vector.OnlyLater.Counted(counts))
		}
	} else {
		c.HoldChanges++
	}
	for _, n := range r.Nodes() {
		list := &n.Claims
		if r.Kind == schema.Hold {
			list = &n.Holds
		}
		if counts {
			*list = append(*list, r)
		} else {
			*list = slices.DeleteFunc(*list, func(other *Reservation) bool { return other == r })
		}
		c.measure(n)
	}
}

// SetPatience records how a job's holds have fared. It is forgotten when the job starts.
func (c *Cluster) SetPatience(j *Job, patience schema.Patience) { c.setPatience(j, &patience) }

func (c *Cluster) setPatience(j *Job, patience *schema.Patience) {
	if j.Patience != patience {
		j.Patience = patience
		c.journal.jobChanged(j.Job)
	}
}
