// Package calendar says which nodes each maintenance and reservation has, and whom that keeps off them.
//
// A reservation of an amount gets its nodes in the apply that adds or changes it, and they are stored with
// the nodes. So it never moves onto a running task that no plan has named.
package calendar

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Calendar holds the windows of one cluster.
type Calendar struct {
	// Windows are ordered by their starts.
	Windows []*Window
	// Now is that of the last Update.
	Now  time.Time
	axes vector.Axes
	// insiders holds the queues that some reservation is for.
	insiders map[schema.QueueName]bool
	// booked has each node's bookings, less those that are over.
	booked map[schema.NodeName]Bookings
	// It is up to date from one start or end of a window until the next, unless a node has changed.
	from, until time.Time
	isCurrent   bool
	// firstLive is the index of the first window that is not over.
	firstLive int
}

// Access says whether a queue may run jobs in a partition, on GPUs of a type.
type Access func(schema.QueueName, schema.PoolName, schema.GPUTypeName) bool

// New has no nodes yet.
func New(spec *schema.Spec, axes vector.Axes, mayUse Access) *Calendar {
	c := &Calendar{axes: axes, insiders: map[schema.QueueName]bool{}}
	for name, declared := range spec.Maintenance {
		c.Windows = append(c.Windows, newWindow(schema.Address{Type: schema.MaintenanceBlock, Name: string(name)}, declared))
	}
	for name, declared := range spec.Reservations {
		w := newWindow(schema.Address{Type: schema.ReservationBlock, Name: string(name)}, declared.Window)
		w.reserve(spec, axes, declared, mayUse)
		for queue := range w.queues {
			c.insiders[queue] = true
		}
		c.Windows = append(c.Windows, w)
	}
	slices.SortFunc(c.Windows, func(a, b *Window) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Address.Type, b.Address.Type), cmp.Compare(a.Address.Name, b.Address.Name))
	})
	for index, w := range c.Windows {
		w.index = index
	}
	return c
}

// IsEmpty reports whether no window is declared.
func (c *Calendar) IsEmpty() bool { return len(c.Windows) == 0 }

func compareMachines(a, b *machine.Machine) int { return cmp.Compare(a.Node.Name, b.Node.Name) }

// SetNode adds a node, or follows a lasting change of it.
func (c *Calendar) SetNode(m *machine.Machine) {
	c.RemoveNode(m)
	for _, w := range c.Windows {
		if w.selects(m) {
			w.selected = sorted.Insert(w.selected, m, compareMachines)
			c.isCurrent = false
		}
	}
}

// RemoveNode forgets the node of that name.
func (c *Calendar) RemoveNode(m *machine.Machine) {
	for _, w := range c.Windows {
		if index, isSelected := slices.BinarySearchFunc(w.selected, m, compareMachines); isSelected {
			w.selected = slices.Delete(w.selected, index, index+1)
			c.isCurrent = false
		}
	}
}

// Update follows the time and the nodes. It returns false if that has changed nothing, and else the
// bookings of each node that has some, or had some before.
func (c *Calendar) Update(now time.Time) (bookings map[schema.NodeName]Bookings, hasChanged bool) {
	c.Now = now
	if c.IsEmpty() || c.isCurrent && !now.Before(c.from) && (c.until.IsZero() || now.Before(c.until)) {
		return nil, false
	}
	c.readClock()
	bookings = c.assign(nil)
	for _, all := range bookings {
		slices.SortFunc(all, func(a, b Booking) int { return a.index - b.index })
	}
	for name, before := range c.booked {
		if len(before) > 0 && bookings[name] == nil {
			bookings[name] = nil
		}
	}
	c.booked, c.isCurrent = bookings, true
	return bookings, true
}

func (c *Calendar) readClock() {
	c.from, c.until, c.firstLive = time.Time{}, time.Time{}, len(c.Windows)
	for index, w := range c.Windows {
		w.HasBegun, w.IsOver = !c.Now.Before(w.Start), !c.Now.Before(w.End)
		if !w.IsOver {
			c.firstLive = min(c.firstLive, index)
		}
		for _, edge := range [...]time.Time{w.Start, w.End} {
			switch {
			case !edge.After(c.Now) && edge.After(c.from):
				c.from = edge
			case edge.After(c.Now) && (c.until.IsZero() || edge.Before(c.until)):
				c.until = edge
			}
		}
	}
}

// LastChange returns when a window has last started or ended, or zero.
func (c *Calendar) LastChange() time.Time { return c.from }

// NextChange returns when a window next starts or ends, or zero.
func (c *Calendar) NextChange() time.Time { return c.until }

// Barred is the windows that a new task must keep clear of. Equal ones keep it off the same nodes, and the zero value off none.
type Barred struct {
	// starting counts the windows that start before the task is gone.
	starting int
	// queue is set only if some reservation is for it.
	queue schema.QueueName
}

// BarredFor returns those of a task that starts now, and may keep its room for some time.
func (c *Calendar) BarredFor(queue schema.QueueName, reach schema.Duration) Barred {
	if c.firstLive == len(c.Windows) {
		return Barred{}
	}
	gone := reach.After(c.Now)
	barred := Barred{starting: sort.Search(len(c.Windows), func(index int) bool { return !c.Windows[index].Start.Before(gone) })}
	if barred.starting <= c.firstLive {
		return Barred{}
	}
	if c.insiders[queue] {
		barred.queue = queue
	}
	return barred
}

// Includes reports whether a window that is not over is one of them.
func (b Barred) Includes(w *Window) bool { return w.index < b.starting && !w.Admits(b.queue) }

// IsInside reports whether a reservation for a queue is under way.
func (c *Calendar) IsInside(queue schema.QueueName) bool {
	return c.insiders[queue] && slices.ContainsFunc(c.Windows[c.firstLive:], func(w *Window) bool { return w.welcomes(queue) })
}
