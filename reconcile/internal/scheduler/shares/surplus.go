package shares

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// MostGiven returns no less than what tasks that each have at most largest of a resource can take of it
// with them, if each goes only while the account is Above.
func (a *Account) MostGiven(basis Basis, axis vector.Axis, largest schema.Quantity) schema.Quantity {
	use, guarantees := a.Use[vector.Later], a.guarantees[basis]
	for other, guarantee := range guarantees {
		if other != axis && guarantee > 0 && use[other] > guarantee {
			return use[axis]
		}
	}
	if a.Guarantee[axis] == 0 || a.hasTyped {
		return use[axis]
	}
	if use[axis] <= guarantees[axis] {
		return 0
	}
	return use[axis] - max(guarantees[axis]-largest, 0)
}
