package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// RuledOut counts the nodes that one clause, resource or state rules out.
type RuledOut struct {
	Cause string
	Nodes int
	// Example is the first of them by name.
	Example schema.NodeName
}

// cause is why a node takes no task of a job. Step orders causes as they are tested.
type cause struct {
	step int
	text string
}

func (e *Explainer) ruleOut(role cluster.Role) (ruledOut []RuledOut, withRoom int) {
	found := map[cause]RuledOut{}
	for _, n := range e.source.cluster.NodesByName() {
		why := barCause(role.Class, n)
		if why == (cause{}) {
			why = e.roomCause(role, n)
		}
		if why == (cause{}) {
			withRoom++
			continue
		}
		found[why] = RuledOut{Cause: words.Bounded(why.text), Nodes: found[why].Nodes + 1, Example: cmp.Or(found[why].Example, n.Name())}
	}
	inOrder := func(a, b cause) int { return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.text, b.text)) }
	for _, why := range slices.SortedFunc(maps.Keys(found), inOrder) {
		ruledOut = append(ruledOut, found[why])
	}
	return ruledOut, withRoom
}

// barCause words the first bar on a node.
func barCause(class *cluster.Class, n *cluster.Node) cause {
	switch f, bar := class.Filter, policy.BarsOn(class, n, policy.AllBars).First(); bar {
	case 0:
		return cause{}
	case policy.Lost:
		return cause{0, "lost"}
	case policy.OtherPool:
		return cause{1, "not in pool " + string(f.Key.Pool)}
	case policy.OtherPartition:
		return cause{1, "in partition " + string(n.Partition.Name)}
	case policy.Drained:
		return cause{2, "drained"}
	case policy.Contested, policy.Unavailable:
		if n.Node.FailureOf(schema.HealthCheck) != "" {
			return cause{2, "fails its health check"}
		}
		return cause{2, "out of use for now"}
	case policy.FailsRequire:
		clause := class.AnswerOf(n).FailedClause
		return cause{3 + clause, "does not meet " + f.Clause(clause)}
	case policy.OldAgent:
		if f.WhyNoImageOn(n.Machine) != "" {
			return cause{2 + len(f.Require), "cannot run images"}
		}
		return cause{2 + len(f.Require), "its agent must be upgraded for " + strings.Join(f.IgnoredOn(n.Machine), " and ")}
	default:
		panic(fmt.Sprintf("the bar %d has no words", bar))
	}
}

// Forbidden says why the configuration allows no task of a role to run on a node, or returns "".
func Forbidden(role cluster.Role, n *cluster.Node) string {
	if role.Job.Refusal != "" {
		return role.Job.Refusal
	}
	switch f := role.Class.Filter; policy.BarsOn(role.Class, n, policy.Forbidding).First() {
	case policy.OtherPool:
		return "the node is not in pool " + string(f.Key.Pool)
	case policy.OtherPartition:
		return "the node is in partition " + string(n.Partition.Name)
	case policy.FailsRequire:
		return "the node does not meet " + f.Clause(role.Class.AnswerOf(n).FailedClause)
	default:
		return ""
	}
}

// roomCause finds what a node lacks now. It asks for one thing more at each step.
func (e *Explainer) roomCause(role cluster.Role, n *cluster.Node) cause {
	j := role.Job
	c, request, step := e.source.cluster, &role.Class.Request, 3+len(role.Class.Filter.Require)
	if veto := policy.VetoOn(j, n); veto != (policy.Veto{}) {
		return cause{step, e.describeVeto(j, veto)}
	}
	load := &n.Loads[vector.Now]
	room := n.Room(load)
	for _, axis := range scarcestFirst(c.Axes) {
		alone := request.Need.Only(axis)
		if !n.FreeIdle.Fits(alone) {
			return cause{step, "cannot offer " + words.Quantity(c.Axes[axis], alone[axis])}
		}
		if !room.Fits(alone) {
			return cause{step + 1, "does not have " + words.Quantity(c.Axes[axis], alone[axis]) + " free"}
		}
		step += 2
	}
	if objection, objects := policy.Objection(c, role, n, policy.BothMoments...); objects {
		return cause{step, "breaks " + Objection(c, j, objection)}
	}
	withoutPorts := *request
	withoutPorts.Ports = nil
	hasClaim := slices.ContainsFunc(n.Claims, func(claim *cluster.Reservation) bool { return claim.Job.Is(j) })
	switch hasGPUs := n.Choose(&withoutPorts, load, &room, nil) != nil; {
	case !hasGPUs && len(request.GPUIndexes) > 0:
		return cause{step + 1, fmt.Sprintf("does not have the GPUs %v free", request.GPUIndexes)}
	case !hasGPUs:
		return cause{step + 1, "its free GPUs are not joined by " + string(request.GPULink)}
	case n.Choose(request, load, &room, n.Node.BusyPorts) == nil:
		return cause{step + 2, "does not have " + describePorts(request.Ports) + " free"}
	case !hasClaim && place.GrantBesideHolds(n, request, e.source.holds.HeldFrom(e.now, j)) == nil:
		return cause{step + 3, "its free room is held for another job"}
	default:
		return cause{}
	}
}
