package explain

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// deferralOf returns the code of a job that waits for another job or for its begin, or else "".
func deferralOf(j *cluster.Job) schema.ReasonCode {
	switch {
	case j.ReadyTasks()+len(j.Backoffs) == 0 && j.AwaitingTasks() > 0:
		return schema.ReasonDependency
	case !j.Deferred:
		return ""
	case slices.ContainsFunc(j.Dependencies, schema.Dependency.Blocks):
		return schema.ReasonDependency
	default:
		return schema.ReasonBegin
	}
}

// deferralReason tells first of a job that never fits, so that its user does not learn of that only when its turn has come.
func (e *Explainer) deferralReason(j *cluster.Job) schema.Reason {
	if why := e.source.neverFits(j); why != "" {
		return schema.Reason{Code: schema.ReasonNeverFits, Message: why}
	}
	if deferralOf(j) == schema.ReasonBegin {
		return because(schema.ReasonBegin, "may begin at %s, in %s", j.Spec.Begin, e.until(j.Spec.Begin.Time()))
	}
	var goals []string
	for _, dependency := range j.Dependencies {
		if dependency.IsBroken() {
			return because(schema.ReasonDependency, "is about to be cancelled: %s", dependency.WhyBroken())
		}
		if dependency.Outcome == "" || dependency.Requires == schema.AfterTask && e.source.cluster.Jobs[dependency.Job] != nil {
			goals = append(goals, dependency.Goal())
		}
	}
	reason := because(schema.ReasonDependency, "waits for %s", words.List(goals))
	if j.Spec.Begin.IsAfter(e.now) {
		reason.Message += ", and may begin at " + j.Spec.Begin.String()
	}
	return reason
}
