package preempt

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
)

// CouldClaim returns false only if no job could claim now that is at least as large as a stand-in,
// and has its queue, user and shape, and no higher a priority.
func (p Preemptor) CouldClaim(_ *policy.Clock, floor *cluster.Job) bool {
	return p.Cluster.Spec.Cluster.Preemption.Enabled && (floor.Queue.PreemptByPriority || policy.IsEntitled(floor))
}
