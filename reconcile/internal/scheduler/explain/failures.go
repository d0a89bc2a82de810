package explain

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// shunning is all of a job, beyond its class, that policy.Shuns looks at. It is zero for most.
type shunning struct {
	user    schema.UserName
	mayShun bool
}

func shunningOf(c *cluster.Cluster, j *cluster.Job) shunning {
	if j.IsService || !policy.MayShun(c, j) {
		return shunning{}
	}
	return shunning{j.Spec.User, true}
}

// failuresReason is set if a job would fit now, but for the nodes that it shuns.
func (e *Explainer) failuresReason(j *cluster.Job, roomy place.Survey) schema.Reason {
	if !policy.MayShun(e.source.cluster, j) {
		return schema.Reason{}
	}
	others := roomy.Where(func(n *cluster.Node) bool { return !policy.Shuns(j, n) })
	if others.FitsButForPorts() || !roomy.FitsButForPorts() {
		return schema.Reason{}
	}
	shunned := slices.Collect(roomy.Where(func(n *cluster.Node) bool { return policy.Shuns(j, n) }).Nodes())
	first := shunned[0]
	reason := because(schema.ReasonNodeFailures, "waits for another node than %s: %s", nodeNames(shunned), shunCause(j, first))
	if first.Failures.StandingWith(j.Spec.User) == failures.Paused {
		reason.Message += fmt.Sprintf("; one task may try %s again in %s", first.Name(), e.until(first.Failures.Of(j.Spec.User).Until))
	}
	return reason
}

// shunCause says why a job shuns a node.
func shunCause(j *cluster.Job, n *cluster.Node) string {
	user := words.User(j.Spec.User)
	switch n.Failures.StandingWith(j.Spec.User) {
	case failures.Suspect:
		return "several users' tasks fail at once there, and work elsewhere"
	case failures.OnProbation:
		return fmt.Sprintf("tasks of user %s have failed at once there, and one is trying again", user)
	default:
		return fmt.Sprintf("tasks of user %s fail at once there", user)
	}
}
