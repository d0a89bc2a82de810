package nodeset

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/memo"
	"github.com/clusterctl/clusterctl/schema"
)

// maxComparisons bounds the comparisons whose nodes are remembered.
const maxComparisons = 4096

// Attributes finds the nodes of a list that meet conditions.
type Attributes struct {
	nodes []schema.Attributes
	// byValue holds the positions of the nodes, for the attributes that have been asked about.
	byValue     map[schema.AttributeName]map[string][]int
	comparisons memo.Map[string, Set]
}

// NewAttributes takes the attributes of each node.
func NewAttributes(nodes []schema.Attributes) *Attributes {
	return &Attributes{nodes: nodes, byValue: map[schema.AttributeName]map[string][]int{}}
}

// Meeting returns the nodes of a set for which every one of some conditions holds.
func (a *Attributes) Meeting(set Set, conditions ...schema.Condition) Set {
	for _, condition := range conditions {
		if set == nil {
			break
		}
		switch condition.Operator {
		case schema.And:
			set = a.Meeting(set, condition.Terms...)
		case schema.Or:
			failing := set
			for _, term := range condition.Terms {
				failing = failing.AndNot(a.Meeting(failing, term))
			}
			set = set.AndNot(failing)
		case schema.Not:
			set = set.AndNot(a.Meeting(set, condition.Terms[0]))
		default:
			set = set.And(a.comparisons.Get(condition.String(), 0, maxComparisons, func() Set { return a.compare(condition) }))
		}
	}
	return set
}

// compare looks at each node, unless the comparison only names texts, as a list of nodes to use or to avoid does.
func (a *Attributes) compare(comparison schema.Condition) Set {
	isNoText := func(operand schema.Operand) bool { return operand.Kind != schema.TextOperand }
	isEquality := slices.Contains([]schema.Operator{schema.Equal, schema.NotEqual, schema.Contains}, comparison.Operator)
	if !isEquality || slices.ContainsFunc(comparison.Operands, isNoText) {
		return Full(len(a.nodes)).Where(func(position int) bool { return comparison.Holds(a.nodes[position]) })
	}
	named, positions := newSet(len(a.nodes)), a.positionsBy(comparison.Attribute)
	for _, operand := range comparison.Operands {
		for _, position := range positions[operand.Text] {
			named.add(position)
		}
	}
	if comparison.Operator == schema.NotEqual {
		return Full(len(a.nodes)).AndNot(named)
	}
	return named
}

func (a *Attributes) positionsBy(name schema.AttributeName) map[string][]int {
	if a.byValue[name] == nil {
		a.byValue[name] = map[string][]int{}
		for position, attributes := range a.nodes {
			if value, isPresent := attributes[name]; isPresent {
				a.byValue[name][value] = append(a.byValue[name][value], position)
			}
		}
	}
	return a.byValue[name]
}
