package explain

import (
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

func (e *Explainer) heldReason(r *cluster.Reservation) schema.Reason {
	return because(schema.ReasonHeld, "the free room is held for job %s (queue %s)%s", r.Job.Label(), r.Job.Spec.Queue, e.remarkOnBackfill(r))
}

// limitHeldReason has no code unless a hold keeps a part of a limit from the job.
func (e *Explainer) limitHeldReason(j *cluster.Job) schema.Reason {
	r, q := e.source.holds.KeepingLimitFrom(e.now, j)
	if r == nil {
		return schema.Reason{}
	}
	return because(schema.ReasonHeld, "queue %s: what its limits leave is held for job %s%s", q.Name, r.Job.Label(), e.remarkOnBackfill(r))
}

func (e *Explainer) remarkOnBackfill(r *cluster.Reservation) string {
	neededAt := e.source.holds.NeededAt(r)
	if !neededAt.After(e.now) {
		return ""
	}
	return fmt.Sprintf("; a job may use it if its time_limit is at most %s", schema.Duration(neededAt.Sub(e.now).Truncate(time.Second)))
}

// remarkOnHold says what is held for a job, or why its hold rests.
func (e *Explainer) remarkOnHold(j *cluster.Job) string {
	switch {
	case j.HoldsOnlyLimit:
		return "; its part of the limit is held for it"
	case j.Reservation == schema.Hold:
		return "; room is held for it on " + nodeNames(reservedNodes(j))
	case j.Reservation == "" && j.Patience != nil && !j.Patience.GaveUpOn.IsZero():
		return fmt.Sprintf("; no room is held for it behind tasks that have run for %s or more with no end in sight",
			schema.Duration(e.now.Sub(j.Patience.GaveUpOn).Truncate(time.Minute)))
	default:
		return ""
	}
}
