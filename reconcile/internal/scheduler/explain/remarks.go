package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
)

// The functions here add to a reason why some nodes are of no use to a job, though they seem to
// have room. Each returns "" if there are none.

// suitable keeps the nodes on which a task would fit if they were empty.
func suitable(idle place.Survey) place.Survey {
	return idle.Without(policy.Forbidding).WithRoomFor(idle.Class.Need())
}

// namesIn lists a survey's nodes.
func namesIn(v place.Survey) string {
	var names []string
	for n := range v.Nodes() {
		names = append(names, string(n.Name()))
		if len(names) == words.Listed {
			break
		}
	}
	return words.ListOf(names, v.Len())
}

func (s *Source) remarkOnUnavailable(class *cluster.Class) string {
	nodes := suitable(s.finder.SurveyIdle(class).With(policy.Unavailable))
	for first := range nodes.Nodes() {
		return fmt.Sprintf("; not counting %s (out of use for now: %s)", namesIn(nodes), first.Node.Unavailable)
	}
	return ""
}

func (s *Source) remarkOnAbsent(class *cluster.Class) string {
	nodes := suitable(s.finder.SurveyAll(class).With(policy.Absent))
	if nodes.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("; not counting %s (lost or drained)", namesIn(nodes))
}

// describeOldAgents names the nodes whose agents would ignore an argument of the job.
func (s *Source) describeOldAgents(class *cluster.Class) string {
	if !class.Filter.HasNeeds() {
		return ""
	}
	nodes := suitable(s.finder.SurveyIdle(class).With(policy.OldAgent))
	if nodes.Len() == 0 {
		return ""
	}
	var arguments []string
	for n := range nodes.Nodes() {
		if why := class.Filter.WhyNoImageOn(n.Machine); why != "" {
			return fmt.Sprintf("%s cannot run images (%s: %s)", namesIn(nodes), n.Name(), why)
		}
		arguments = append(arguments, class.Filter.IgnoredOn(n.Machine)...)
		slices.Sort(arguments)
		arguments = slices.Compact(arguments)
		if len(arguments) == class.Filter.Needs() {
			break
		}
	}
	agents := "agents"
	if nodes.Len() == 1 {
		agents = "agent"
	}
	return fmt.Sprintf("%s would be ignored on %s, whose %s must be upgraded", strings.Join(arguments, " and "), namesIn(nodes), agents)
}

// remarkOnExclusiveGPUs names the nodes with a GPU that a fraction cannot share.
func (s *Source) remarkOnExclusiveGPUs(class *cluster.Class) string {
	if !machine.IsFraction(class.Need()) {
		return ""
	}
	nodes := suitable(s.finder.SurveyIdle(class).WithExclusiveGPU())
	if nodes.Len() == 0 {
		return ""
	}
	return "; a GPU in exclusive compute mode, as on " + namesIn(nodes) + ", takes only one task"
}
