package policy

import (
	"iter"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// An outsider is a task whose queue a window is not for. A window with a whole node tolerates none
// there. One with a part of a node tolerates as many as fit in the rest.

func noTasks(func(*cluster.Occupant) bool) {}

// windowAgainst returns the first window that keeps one more task of a job off a node, or nil.
// Unless heedsTasks, it goes by the node as if that were empty.
func windowAgainst(j *cluster.Job, n *cluster.Node, heedsTasks bool) *calendar.Window {
	if len(n.Bookings) == 0 {
		return nil
	}
	barred, need := j.Barred(), slices.Clone(j.Class.Largest())
	for _, b := range n.Bookings {
		if !barred.Includes(b.Window) {
			continue
		}
		if b.Part == nil {
			return b.Window
		}
		others := noTasks
		if heedsTasks {
			others = n.Staying(b.Window)
		}
		if machine.IsFraction(j.Class.Largest()) {
			need[vector.GPU] = gpusOpenedBy(j, n, others)
		}
		if crowdsOut(n, b, j.Spec.Queue, others, func(axis vector.Axis, left schema.Quantity) bool { return need[axis] > max(left, 0) }, n.Offered) {
			return b.Window
		}
	}
	return nil
}

// gpusOpenedBy returns 0 if a job's fraction is sure to join a GPU that only outsiders among some tasks
// have, and else a whole GPU.
func gpusOpenedBy(j *cluster.Job, n *cluster.Node, tasks iter.Seq[*cluster.Occupant]) schema.Quantity {
	var load machine.Load
	for task := range tasks {
		isInsider := func(b calendar.Booking) bool { return b.Admits(task.Job.Spec.Queue) }
		if task.Job.Queue == j.Queue || !slices.ContainsFunc(n.Bookings, isInsider) {
			load.Add(task.Grant)
		}
	}
	pieces, request := n.Room(&load).Pieces, &j.Class.Request
	areAll := slices.Equal(pieces, n.Room(&n.Loads[vector.Now]).Pieces) && slices.Equal(pieces, n.Room(&n.Loads[vector.Later]).Pieces)
	takesFullest := request.Packing == schema.PackNodes && len(request.GPUIndexes) == 0 && len(n.Holds) == 0 && !j.Class.HasRoles()
	if areAll && takesFullest && len(pieces) > 0 && slices.Max(pieces) >= request.Need[vector.GPU] {
		return 0
	}
	return schema.Whole
}

// crowdsOut asks a test about what is left of a node beside a booking's part and some tasks. It asks again
// with the parts of all the windows at that time that are not for a queue, beside the tasks that none is for.
func crowdsOut(n *cluster.Node, b calendar.Booking, queue schema.QueueName, tasks iter.Seq[*cluster.Occupant], isShort func(vector.Axis, schema.Quantity) bool, has vector.Vector) bool {
	together := slices.DeleteFunc(slices.Clone(n.Bookings), func(other calendar.Booking) bool {
		return other.Part == nil || !other.Overlaps(b.Window) || other.Start.After(b.Start) || other.Admits(queue) || other.IsStandIn && !b.IsStandIn
	})
	for _, bookings := range []calendar.Bookings{{b}, together} {
		var load machine.Load
		for task := range tasks {
			if !slices.ContainsFunc(bookings, func(other calendar.Booking) bool { return other.Admits(task.Job.Spec.Queue) }) {
				load.Add(task.Grant)
			}
		}
		kept := make(vector.Vector, len(has))
		for _, other := range bookings {
			kept.Add(other.Part, 1)
		}
		for axis, quantity := range kept {
			if quantity > 0 && isShort(axis, has[axis]-quantity-n.Taken(&load, axis)) {
				return true
			}
		}
	}
	return false
}

// Overstaying returns the outsiders that must leave a node for one of its bookings. Where some may stay,
// those are the oldest. So a task that starts later puts none at risk that a plan has spared.
func Overstaying(n *cluster.Node, b calendar.Booking) (leaving []*cluster.Attempt) {
	outsiders := slices.DeleteFunc(slices.Clone(n.Attempts), func(a *cluster.Attempt) bool {
		mayBeFrozen := !a.IsStopping && n.Node.Silent && a.Job.Spec.HasLease() // Its time limit does not end meanwhile.
		return b.Admits(a.Job.Spec.Queue) || !a.Outlasts(b.Window) && !mayBeFrozen
	})
	if b.Part == nil {
		return outsiders
	}
	slices.SortStableFunc(outsiders, func(x, y *cluster.Attempt) int { return x.Record().PlacedAt.Compare(y.Record().PlacedAt) })
	var staying []*cluster.Occupant
	for _, a := range outsiders {
		staying = append(staying, &a.Occupant)
		if crowdsOut(n, b, a.Job.Spec.Queue, slices.Values(staying), func(axis vector.Axis, left schema.Quantity) bool { return left < 0 && a.Need[axis] > 0 }, n.Installed) {
			leaving = append(leaving, a)
		}
	}
	return leaving
}

// NextReach returns when a window on a reservation's nodes next comes within reach of its job, or zero.
// isInReach says that one has, so that the tasks on that node bear on whether the job may start.
func NextReach(r *cluster.Reservation) (next time.Time, isInReach bool) {
	now := r.Job.Partition.Calendar.Now
	for _, task := range r.Tasks {
		for _, b := range task.Node.Bookings {
			switch at := b.Start.Add(1 - time.Duration(r.Job.Reach)); {
			case b.Admits(r.Job.Spec.Queue):
			case at.After(now):
				next = cluster.Sooner(next, at)
			default:
				isInReach = true
			}
		}
	}
	return next, isInReach
}

// IsWelcomeBefore reports whether a reservation for a job's queue, and not for a holder's, is under way on a node of its hold.
func IsWelcomeBefore(j *cluster.Job, hold *cluster.Reservation) bool {
	return j.Partition.Calendar.IsInside(j.Spec.Queue) && slices.ContainsFunc(hold.Tasks, func(task *cluster.Occupant) bool {
		return task.Node.Bookings.Welcome(j.Spec.Queue) && !task.Node.Bookings.Welcome(hold.Job.Spec.Queue)
	})
}
