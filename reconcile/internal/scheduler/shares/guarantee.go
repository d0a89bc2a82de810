package shares

import "github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"

// The methods here compare an account's later use with its guarantee.

// Below reports whether the account uses less than its guarantee.
func (a *Account) Below() bool { return a.level < 1 }

// Covers reports whether need asks for a resource of which the account has a guarantee.
func (a *Account) Covers(need vector.Vector) bool { return a.Guarantee.Overlaps(need) }

// CoveredDepth returns the depth down to which every account above this one, and then
// this one, covers need. Below that depth, a task with that need counts as borrowed.
func (a *Account) CoveredDepth(need vector.Vector) int {
	depth := a.Depth
	for ; a.Parent != nil; a = a.Parent {
		if !a.Covers(need) {
			depth = a.Depth - 1
		}
	}
	return depth
}

// Excess returns the first axis on which the use, with extra, is above the guarantee. Extra may be nil.
func (a *Account) Excess(basis Basis, extra vector.Vector) (axis vector.Axis, exceeds bool) {
	for axis, guarantee := range a.guarantees[basis] {
		use := a.Use[vector.Later][axis]
		if extra != nil {
			use += extra[axis]
		}
		if guarantee > 0 && use > guarantee {
			return axis, true
		}
	}
	return 0, false
}

// Within reports whether the account covers need, and would be within its guarantee with it.
func (a *Account) Within(basis Basis, need vector.Vector) bool {
	_, exceeds := a.Excess(basis, need)
	return !exceeds && a.Covers(need)
}

// Above reports whether a running task with this need is borrowed room, as far as this account goes.
func (a *Account) Above(basis Basis, need vector.Vector) bool {
	_, exceeds := a.Excess(basis, nil)
	return exceeds || !a.Covers(need)
}

// FallsBelow reports whether the account would be below its guarantee without need.
func (a *Account) FallsBelow(basis Basis, need vector.Vector) bool {
	for axis, guarantee := range a.guarantees[basis] {
		if guarantee > 0 && a.Use[vector.Later][axis]-need[axis] >= guarantee {
			return false
		}
	}
	return a.Covers(need)
}

// Outgrows reports whether need is above the guarantee all by itself.
func (a *Account) Outgrows(need vector.Vector) bool {
	return highestRatio(need, a.guarantees[Installed]) > 1
}
