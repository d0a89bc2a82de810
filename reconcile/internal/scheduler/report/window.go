package report

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// WindowStatus is a maintenance or a reservation that is not over.
type WindowStatus struct {
	Address    schema.Address
	Start, End time.Time
	HasBegun   bool
	// Nodes are those that it has, wholly or in part, by name.
	Nodes []schema.NodeName
	// Fault says why a reservation cannot be kept, or is empty.
	Fault string
	// HasStandIns says that some of its nodes make up for a failure, so that Fault also depends on what runs.
	HasStandIns bool
}

// Windows returns them by their starts.
func Windows(c *cluster.Cluster) (statuses []WindowStatus) {
	for _, w := range c.Calendar.Windows {
		if !w.IsOver {
			statuses = append(statuses, WindowStatus{w.Address, w.Start, w.End, w.HasBegun, w.Nodes, cmp.Or(w.Fault, faultOfStandIns(c, w)), w.HasStandIns})
		}
	}
	return statuses
}

func faultOfStandIns(c *cluster.Cluster, w *calendar.Window) string {
	for n, b := range bookingsOf(c, w) {
		if !b.IsStandIn {
			continue
		}
		if leaving := policy.Overstaying(n, b); len(leaving) > 0 {
			return fmt.Sprintf("node %s stands in for room that it has lost, and job %s is not evicted for that: requeue the job, or change the reservation",
				n.Name(), leaving[0].Job.Label())
		}
	}
	return ""
}

func bookingsOf(c *cluster.Cluster, w *calendar.Window) iter.Seq2[*cluster.Node, calendar.Booking] {
	return func(yield func(*cluster.Node, calendar.Booking) bool) {
		for _, name := range w.Nodes {
			n := c.Nodes[name]
			if n == nil { // It has been forgotten since the calendar was last read.
				continue
			}
			if at := slices.IndexFunc(n.Bookings, func(b calendar.Booking) bool { return b.Window == w }); at >= 0 && !yield(n, n.Bookings[at]) {
				return
			}
		}
	}
}

// DueEviction is a running task that a window will evict, unless it or others end first.
type DueEviction struct {
	Attempt schema.AttemptID
	Stop    schema.Stop
}

// DueEvictions returns them by window and node. Each task is under the first window that evicts it.
func DueEvictions(c *cluster.Cluster) (due []DueEviction) {
	isGone := map[*cluster.Attempt]bool{}
	for _, w := range c.Calendar.Windows {
		for n, b := range bookingsOf(c, w) {
			for _, a := range policy.Overstaying(n, b) {
				if isGone[a] || b.IsStandIn {
					continue
				}
				for _, member := range a.Together() {
					isGone[member] = true
					due = append(due, DueEviction{member.ID(), lifecycle.StopFor(w, a)})
				}
			}
		}
	}
	return due
}
