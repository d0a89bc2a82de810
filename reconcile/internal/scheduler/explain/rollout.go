package explain

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// rolloutReason is for a new run whose waiting tasks all wait for old ones.
func (e *Explainer) rolloutReason(j *cluster.Job) schema.Reason {
	switch paused, spent := policy.PausedBy(j), policy.SpentBy(j); {
	case j.Rolling.Failure != "":
	case paused != nil:
		return because(schema.ReasonQueuePaused, "queue %s is paused", paused.Name)
	case spent != nil:
		return e.allowanceReason(spent)
	default:
		if old := lifecycle.KeptForWindow(e.source.cluster, e.now, j); old != nil {
			veto := lifecycle.WindowAgainstSuccessor(j, old)
			return because(veto.Reason, "old task %d runs on, since a new one may not start on %s and has no room elsewhere: %s",
				j.Spec.IndexAt(old.Index), old.Node.Name(), e.describeVeto(j, veto))
		}
	}
	return because(schema.ReasonReplacing, "%s", j.DescribeRollout(e.now))
}
