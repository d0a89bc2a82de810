package report

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// FirstDueEviction returns the stop of the earliest of a job's DueEvictions, or nil. It looks only at the job's own nodes.
func FirstDueEviction(j *cluster.Job) (first *schema.Stop) {
	isSeen := map[*cluster.Node]bool{}
	for index := range j.Tasks {
		running := j.Attempts[index]
		if running == nil || isSeen[running.Node] {
			continue
		}
		isSeen[running.Node] = true
		for _, b := range running.Node.Bookings {
			for _, a := range policy.Overstaying(running.Node, b) {
				if !b.IsStandIn && a.Job.Is(j) && (first == nil || a.MustLeaveAt(b.Window).Before(first.At)) {
					first = new(lifecycle.StopFor(b.Window, a))
				}
			}
		}
	}
	return first
}
