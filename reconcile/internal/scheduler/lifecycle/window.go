package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// MakeWayForWindows follows an attempt's timer for a window. It evicts the tasks on its node that must
// leave by now, each with the rest of its gang.
func MakeWayForWindows(c *cluster.Cluster, now time.Time, due *cluster.Attempt) {
	n := due.Node
	for _, b := range n.Bookings {
		for !b.IsStandIn { // One that goes may leave room for the next to stay.
			leaving := policy.Overstaying(n, b)
			first := slices.IndexFunc(leaving, func(a *cluster.Attempt) bool { return !a.MustLeaveAt(b.Window).After(now) })
			if first < 0 {
				break
			}
			stop := StopFor(b.Window, leaving[first])
			for _, a := range leaving[first].Together() {
				c.Stop(now, a, stop)
			}
		}
	}
	c.ArmWindow(due, now)
}

// StopFor returns the stop of an attempt that is in a window's way, at the time when it is due.
func StopFor(w *calendar.Window, a *cluster.Attempt) schema.Stop {
	message := fmt.Sprintf("%s%s has node %s from %s", EvictedPrefix, w.Address, a.Node.Name(), w.Start.Format(time.RFC3339))
	return schema.Stop{Cause: schema.StopEvicted, ByWindow: true, At: a.MustLeaveAt(w), Message: message}
}
