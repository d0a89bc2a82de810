package policy

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

var onlyRole = [][]int{{0}}

// RoleOrders returns the orders in which a class's roles are tried, as their indexes. The first has the
// most constrained role first. In case that strands another, each role then gets to choose first once.
func RoleOrders(class *cluster.Class) (orders [][]int) {
	if !class.HasRoles() {
		return onlyRole
	}
	ranked := make([]int, len(class.Roles))
	for index := range ranked {
		ranked[index] = index
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return compareDemands(class.Roles[b].Class, class.Roles[a].Class) })
	for at := range ranked {
		orders = append(orders, slices.Concat(ranked[at:at+1], ranked[:at], ranked[at+1:]))
	}
	return orders
}

// compareDemands goes by the number of conditions on the node, then by a task's GPUs and devices, then by its CPU and memory.
func compareDemands(a, b *cluster.Class) int {
	return cmp.Or(
		cmp.Compare(len(a.Filter.Require), len(b.Filter.Require)),
		slices.Compare(a.Need()[vector.GPU:], b.Need()[vector.GPU:]),
		slices.Compare(a.Need(), b.Need()))
}
