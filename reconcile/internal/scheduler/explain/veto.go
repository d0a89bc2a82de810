package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// vetoReason is set if a job would fit now, but for the vetoes on some nodes.
func (e *Explainer) vetoReason(j *cluster.Job, roomy place.Survey) schema.Reason {
	isVetoed := func(n *cluster.Node) bool { return policy.VetoOn(j, n) != policy.Veto{} }
	vetoed := slices.Collect(roomy.Where(isVetoed).Nodes())
	if len(vetoed) == 0 || !roomy.FitsButForPorts() || roomy.Where(func(n *cluster.Node) bool { return !isVetoed(n) }).FitsButForPorts() {
		return schema.Reason{}
	}
	first := vetoed[0]
	veto := policy.VetoOn(j, first)
	if veto.Window != nil {
		return e.windowReason(j, veto, vetoed)
	}
	reason := because(cmp.Or(veto.Reason, schema.ReasonPlacement), "waits for another node than %s: %s", nodeNames(vetoed), veto.Cause)
	if veto.Reason == schema.ReasonNodeFailures && first.Failures.StandingWith(j.Spec.User) == failures.Paused {
		reason.Message += fmt.Sprintf("; one task may try %s again in %s", first.Name(), e.until(first.Failures.Of(j.Spec.User).Until))
	}
	return reason
}

// windowReason names one window's nodes among some that have room, and counts the rest.
func (e *Explainer) windowReason(j *cluster.Job, veto policy.Veto, vetoed []*cluster.Node) schema.Reason {
	own := slices.DeleteFunc(slices.Clone(vetoed), func(n *cluster.Node) bool { return policy.VetoOn(j, n) != veto })
	reason := because(veto.Reason, "there is room on %s, but %s", nodeNames(own), e.describeVeto(j, veto))
	if others := len(vetoed) - len(own); others > 0 {
		reason.Message += fmt.Sprintf("; other causes keep it off %s with room", words.Count(others, "more node"))
	}
	return reason
}

func (e *Explainer) describeVeto(j *cluster.Job, veto policy.Veto) string {
	w := veto.Window
	switch {
	case w == nil:
		return veto.Cause
	case w.HasBegun:
		return fmt.Sprintf("%s lasts until %s", w.Address, w.End.Format(time.RFC3339))
	}
	text := fmt.Sprintf("%s starts at %s", w.Address, w.Start.Format(time.RFC3339))
	if left := (w.Start.Sub(e.now) - time.Duration(j.Grace)).Truncate(time.Minute); left > 0 && !j.IsService {
		text += fmt.Sprintf(", so only a job with a time_limit of at most %s may start there", schema.Duration(left))
	}
	return text
}
