package policy

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Bars is a set of causes that keep a task off a node, whatever runs there.
type Bars uint8

// The bars, in the order in which an explanation prefers them.
const (
	Lost Bars = 1 << iota
	OtherPool
	OtherPartition
	Drained
	// Contested is a node that several pools claim equally.
	Contested
	// Unavailable is a node that takes no work for the moment.
	Unavailable
	FailsRequire
	// OldAgent is an agent that would ignore an argument of the job, or cannot run its image.
	OldAgent
)

// Sets of bars.
const (
	AllBars = ^Bars(0)
	// Absent nodes are no part of the capacity.
	Absent = Lost | Drained | Contested
	// PoolBars depend on nothing but a class's pool, and FilterBars on the rest of its filter.
	PoolBars   = Absent | OtherPool | OtherPartition | Unavailable
	FilterBars = FailsRequire | OldAgent
	// Lasting bars also end a reservation.
	Lasting = AllBars &^ Unavailable
	// Forbidding bars also make a task that runs already a violation.
	Forbidding = OtherPool | OtherPartition | FailsRequire
)

// BarsOn returns those of some bars that keep a task of a class off a node.
//
// A bar may depend only on the class's partition and filter, and on what the node's agent or the
// configuration says of the node.
func BarsOn(class *cluster.Class, n *cluster.Node, among Bars) (bars Bars) {
	bars |= Lost.when(n.Node.Lost)
	bars |= OtherPool.when(!class.Filter.InPool(n.Machine))
	bars |= OtherPartition.when(n.Partition != class.Partition)
	bars |= Drained.when(n.Drain)
	bars |= Contested.when(n.Rivals != nil)
	bars |= Unavailable.when(n.Node.Unavailable != "")
	if among&FilterBars != 0 { // These can take long.
		answer := class.AnswerOf(n)
		bars |= FailsRequire.when(answer.FailedClause >= 0)
		bars |= OldAgent.when(!answer.IsHonoured)
	}
	return bars & among
}

func (b Bars) when(applies bool) Bars {
	if applies {
		return b
	}
	return 0
}

// First returns the bar of a set that an explanation prefers.
func (b Bars) First() Bars { return b & -b }

// IsEligible reports whether a new task of a class may go to a node, if that has room.
func IsEligible(class *cluster.Class, n *cluster.Node) bool { return BarsOn(class, n, AllBars) == 0 }

// CouldUse reports whether a task of a class could start on a node if that were empty.
func CouldUse(class *cluster.Class, n *cluster.Node) bool {
	if class.HasRoles() {
		return slices.ContainsFunc(class.Roles, func(role cluster.RoleClass) bool { return CouldUse(role.Class, n) })
	}
	return n.FreeIdle.Fits(class.Need()) && IsEligible(class, n)
}

// GPUModelFor returns the GPU model that a gang's other tasks must have if one goes to a node, or "" if any will do.
// Each role has a model of its own.
func GPUModelFor(class *cluster.Class, n *cluster.Node) string {
	if !class.IsInGang() || class.HasRoles() || class.Need()[vector.GPU] == 0 {
		return ""
	}
	return n.Attributes[schema.GPUModelAttribute]
}

// Domain is a set of nodes within which a whole gang must fit: those with one GPU model, and
// one value of each attribute that keeps its tasks together.
type Domain string

// DomainOf returns the domain that a node is in, for a gang that some attributes keep together.
func DomainOf(class *cluster.Class, n *cluster.Node, scopes []schema.AttributeName) Domain {
	values := GPUModelFor(class, n)
	for _, scope := range scopes {
		values += "\x00" + n.Attributes[scope]
	}
	return Domain(values)
}
