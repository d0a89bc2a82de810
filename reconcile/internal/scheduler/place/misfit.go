package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
)

// Misfit is why a class would not fit even if every node were empty.
type Misfit int

// The causes of a misfit.
const (
	NoMisfit Misfit = iota
	// NoNodeInService and NoNodeMatches are about the nodes of the class's pool.
	NoNodeInService
	NoNodeMatches
	TooLittleRoom
	TooFewPorts
	// OnlyOnOldAgents fits only with nodes whose agents would ignore an argument.
	OnlyOnOldAgents
)

// MisfitOf says why a class can never start on today's nodes, if that is so.
func (f *Finder) MisfitOf(class *cluster.Class) Misfit {
	return f.misfits.Get(class, f.cluster.Versions.Inventory, f.cluster.CacheItems(), func() Misfit { return f.misfitOf(class) })
}

// firstFew is how many nodes are tried before all are indexed, which each new node would call for again.
const firstFew = 16

func (f *Finder) misfitOf(class *cluster.Class) Misfit {
	nodes := class.Partition.Nodes
	couldUse := func(n *cluster.Node) bool { return policy.CouldUse(class, n) }
	if class.Tasks == 1 && class.Request.IsPlain() && slices.ContainsFunc(nodes[:min(len(nodes), firstFew)], couldUse) {
		return NoMisfit
	}
	idle := f.SurveyIdle(class)
	matching := idle.Without(policy.FailsRequire).WithOwnRules()
	fits := matching.Fits()
	switch {
	case fits && class.Filter.HasNeeds() && !matching.Without(policy.OldAgent).Fits():
		return OnlyOnOldAgents
	case fits:
		return NoMisfit
	case idle.Len() == 0:
		return NoNodeInService
	case matching.Len() == 0:
		return NoNodeMatches
	case matching.FitsButForPorts():
		return TooFewPorts
	default:
		return TooLittleRoom
	}
}
