package explain

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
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
	}
	return because(schema.ReasonReplacing, "%s", j.DescribeRollout(e.now))
}
