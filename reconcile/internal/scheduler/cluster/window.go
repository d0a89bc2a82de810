package cluster

import (
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/schema"
)

func (c *Cluster) setCalendar() {
	c.Calendar = calendar.New(c.Spec, c.Axes, c.mayUse)
	for _, p := range c.Partitions {
		p.Calendar = c.Calendar
	}
}

// mayUse reports whether a leaf queue has a part in a partition, and no limit of 0 on some GPUs there.
func (c *Cluster) mayUse(name schema.QueueName, pool schema.PoolName, gpus schema.GPUTypeName) bool {
	isZero := func(limit schema.Budget) bool {
		portion, isLimited := limit.Portion(gpus.Resource())
		return gpus != "" && isLimited && portion == schema.Portion{}
	}
	forbids := func(q *Queue) bool {
		return isZero(q.TotalLimit) || pool == "" && isZero(q.Limit) || isZero(q.Partitions[pool].Limit)
	}
	q := c.Queues[name]
	return len(q.Children) == 0 && c.PartitionOf(pool).Accounts[name] != nil && q.Nearest(forbids) == nil
}

// rebook ends an apply. It records on the nodes what each reservation has of them.
func (c *Cluster) rebook(previous *schema.Spec) {
	if len(previous.Reservations)+len(c.Spec.Reservations) == 0 {
		return
	}
	booked := c.Calendar.Rebook(previous, c.Spec)
	for _, n := range c.NodesByName() {
		if record := n.Record(); !reflect.DeepEqual(record.Booked, booked[record.Name]) {
			record.Booked = booked[record.Name]
			c.indexNode(record)
			c.journal.nodeChanged(record.Name)
		}
	}
	c.readCalendar()
}

// readCalendar gives the nodes their bookings. To a cache, any change in those is one of the inventory.
func (c *Cluster) readCalendar() {
	bookings, hasChanged := c.Calendar.Update(c.now)
	if !hasChanged {
		return
	}
	c.Versions.Inventory++
	c.isSettled = false
	for name, next := range bookings {
		n := c.Nodes[name]
		if n == nil || slices.EqualFunc(n.Bookings, next, calendar.Booking.Equal) {
			continue
		}
		n.Bookings = next
		c.changes.add(n)
		for _, a := range n.Attempts {
			c.ArmWindow(a, time.Time{})
		}
	}
}

// Barred returns the windows that a task of the job must keep clear of, if it starts now.
func (j *Job) Barred() calendar.Barred { return j.Partition.Calendar.BarredFor(j.Spec.Queue, j.Reach) }

// Outlasts reports whether an attempt may still hold its room when a window starts.
func (a *Attempt) Outlasts(w *calendar.Window) bool {
	return !a.IsStopping && (a.TimeLimit == nil || a.TimeLimit.At.After(a.MustLeaveAt(w)))
}

// MustLeaveAt returns when an attempt is asked to stop, if it is to be gone at a window's start.
func (a *Attempt) MustLeaveAt(w *calendar.Window) time.Time {
	return w.Start.Add(-time.Duration(a.Settings.Grace))
}

// ArmWindow sets an attempt's timer for the first window that could evict it after some time.
func (c *Cluster) ArmWindow(a *Attempt, after time.Time) {
	c.clearWindow(a)
	for _, b := range a.Node.Bookings {
		if at := a.MustLeaveAt(b.Window); at.After(after) && !a.IsStopping && !b.IsStandIn && !b.Admits(a.Job.Spec.Queue) {
			a.window = &Timer{At: at, Kind: WindowTimer, Job: a.Job, Task: a.Index}
			c.timers.Put(a.window)
			return
		}
	}
}

func (c *Cluster) clearWindow(a *Attempt) {
	if a.window != nil {
		c.timers.Remove(a.window)
		a.window = nil
	}
}

// Staying yields the node's tasks that may be there when a window starts, with those of claims, and as a trial has them.
func (n *Node) Staying(w *calendar.Window) iter.Seq[*Occupant] {
	return func(yield func(*Occupant) bool) {
		for _, a := range n.Attempts {
			if a.tried == 0 && a.Outlasts(w) && !yield(&a.Occupant) {
				return
			}
		}
		coming := slices.Clip(n.tried)
		for _, claim := range n.Claims {
			coming = append(coming, claim.Tasks...)
		}
		for _, o := range coming {
			if o.Node == n && o.tried >= 0 && o.Job.Reach.After(n.Partition.Calendar.Now).After(w.Start) && !yield(o) {
				return
			}
		}
	}
}

// noteTried keeps the list of the occupants that a trial has added to the node, for Staying.
func (n *Node) noteTried(o *Occupant) {
	n.tried = slices.DeleteFunc(n.tried, func(other *Occupant) bool { return other == o })
	if o.tried > 0 {
		n.tried = append(n.tried, o)
	}
}
