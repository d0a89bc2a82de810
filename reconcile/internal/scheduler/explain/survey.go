package explain

import (
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

func (s *Source) describeMisfit(class *cluster.Class, misfit place.Misfit) string {
	if class.HasRoles() && (misfit == place.TooLittleRoom || misfit == place.TooFewPorts) {
		return s.describeMisfitOfRoles(class)
	}
	if misfit == place.OnlyOnOldAgents {
		return s.describeOldAgents(class) + s.remarkOnAbsent(class)
	}
	return describeIdle(s.cluster.Axes, s.finder.SurveyIdle(class), misfit) + s.remarkOnExclusiveGPUs(class) + s.remarkOnAbsent(class)
}

func describeIdle(axes vector.Axes, idle place.Survey, misfit place.Misfit) string {
	class, pool := idle.Class, words.InPool(idle.Class.Filter.Key.Pool)
	matching := idle.Without(policy.FailsRequire).WithOwnRules()
	var cause string
	switch misfit {
	case place.NoNodeInService:
		return "no node is in service" + pool
	case place.NoNodeMatches:
		return fmt.Sprintf("no node%s meets %s", pool, class.Filter.Conditions())
	case place.TooFewPorts:
		cause = "no node's port range has " + describePorts(class.RequestOf(0).Ports)
	default:
		cause = describeScattered(axes, matching, "")
	}
	if matching.Len() < idle.Len() {
		return fmt.Sprintf("%s, even when idle, %s", describeMatching(matching), cause)
	}
	return fmt.Sprintf("even on idle nodes%s, %s", pool, cause)
}

func describeMatching(v place.Survey) string {
	return fmt.Sprintf("on the %s%s where %s", words.Count(v.Len(), "node"), words.InPool(v.Class.Filter.Key.Pool), v.Class.Filter.Conditions())
}

// describeTotals names the first resource of which the nodes together have too little free, or returns "".
func describeTotals(axes vector.Axes, v place.Survey) string {
	for _, axis := range scarcestFirst(axes) {
		need := v.Class.Total[axis]
		if need == 0 {
			continue
		}
		if free := v.Total(axis, need); need > free {
			return fmt.Sprintf("needs %s, %s free", words.Quantity(axes[axis], need), axes[axis].Format(free))
		}
	}
	return ""
}

// scarcestFirst puts GPUs and devices first, since they are what users wait for most.
func scarcestFirst(all vector.Axes) (axes []vector.Axis) {
	for axis := vector.GPU; axis < len(all); axis++ {
		axes = append(axes, axis)
	}
	return append(axes, vector.CPU, vector.Memory)
}

// describeScattered says why the tasks do not fit. State is " free", or empty for idle nodes.
func describeScattered(axes vector.Axes, v place.Survey, state string) string {
	class, need := v.Class, v.Class.Need()
	fitsSomewhere := func(need vector.Vector) bool { return v.WithRoomFor(need).Len() > 0 }
	switch fitting := v.CountButForPorts(); {
	case fitting > 0:
		return fmt.Sprintf("only %d of its %d tasks fit%s", fitting, class.Tasks, describeTies(v.WithRoomFor(need)))
	case len(class.Request.GPUIndexes) > 0 && fitsSomewhere(need):
		return fmt.Sprintf("no node with room has the GPUs %v%s", class.Request.GPUIndexes, state)
	case class.Request.GPULink != schema.AnyLink && fitsSomewhere(need):
		return fmt.Sprintf("no node has %s%s and joined by %s", words.Quantity(schema.GPU, need[vector.GPU]), state, class.Request.GPULink)
	}
	for _, axis := range scarcestFirst(axes) {
		alone := need.Only(axis)
		if fitsSomewhere(alone) {
			continue
		}
		needs := words.Quantity(axes[axis], need[axis])
		if machine.IsFraction(alone) {
			return fmt.Sprintf("a task needs %s, and no GPU that may be shared has that much%s", needs, state)
		}
		return fmt.Sprintf("a task needs %s, and no node has more than %s%s", needs, axes[axis].Format(v.Most(axis)), state)
	}
	return fmt.Sprintf("no node has %s%s together", class.Charge, state)
}

// describeTies names what binds a gang's tasks to each other, where that matters on these nodes.
func describeTies(v place.Survey) (text string) {
	models := map[string]bool{}
	for n := range v.Nodes() {
		models[policy.GPUModelFor(v.Class, n)] = true
		if len(models) > 1 {
			text = " on nodes with one gpu_model"
			break
		}
	}
	var rules []string
	for _, rule := range v.Rules {
		rules = append(rules, rule.Text)
	}
	if rules != nil {
		text += " under " + strings.Join(rules, " and ")
	}
	return text
}
