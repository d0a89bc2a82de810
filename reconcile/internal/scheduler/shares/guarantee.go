package shares

import (
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// The methods here compare an account's later use with its guarantee.

// Below reports whether the account uses less than its guarantee.
func (a *Account) Below() bool { return a.level < 1 }

// measureLevel returns the use as a part of the guarantee, in the resource where that is highest.
// GPUs count by the type in which it is lowest, since one type does not make up for another.
func (a *Account) measureLevel() float64 {
	use, devices := a.Use[vector.Later], a.tree.firstDevice
	switch {
	case slices.Max(a.Guarantee) == 0:
		return math.Inf(1)
	case !a.hasTyped:
		return highestRatio(use, a.Guarantee)
	}
	gpus := math.Inf(1)
	for axis := vector.GPU; axis < devices; axis++ {
		if a.Guarantee[axis] > 0 {
			gpus = min(gpus, float64(use[axis])/float64(a.Guarantee[axis]))
		}
	}
	return max(gpus, highestRatio(use[:vector.GPU], a.Guarantee[:vector.GPU]), highestRatio(use[devices:], a.Guarantee[devices:]))
}

// Bears reports whether the guarantee on an axis says anything about a task with some need. That of a type is
// only about GPUs of that type, and for those it stands in place of the guarantee of all GPUs.
func (a *Account) Bears(axis vector.Axis, need vector.Vector) bool {
	switch {
	case !a.hasTyped || axis < vector.GPU || axis >= a.tree.firstDevice:
		return true
	case axis > vector.GPU:
		return need[axis] > 0
	}
	var guaranteed schema.Quantity
	for typed := vector.GPU + 1; typed < a.tree.firstDevice; typed++ {
		if a.Guarantee[typed] > 0 {
			guaranteed += need[typed]
		}
	}
	return guaranteed == 0 || guaranteed < need[vector.GPU]
}

// hasHadItsGPUs reports whether an account with typed guarantees uses all those that bear on a need.
func (a *Account) hasHadItsGPUs(need vector.Vector) bool {
	for axis := vector.GPU; a.hasTyped && axis < a.tree.firstDevice; axis++ {
		if a.Guarantee[axis] > 0 && a.Bears(axis, need) && a.Use[vector.Later][axis] >= a.Guarantee[axis] {
			return true
		}
	}
	return false
}

// Covers reports whether need asks for a resource of which the account has a guarantee.
func (a *Account) Covers(need vector.Vector) bool { return a.Guarantee.Overlaps(need) }

// CoveredDepth returns the depth down to which every account above this one, and then
// this one, covers need. Below that depth, a task with that need counts as borrowed.
func (a *Account) CoveredDepth(need vector.Vector) int {
	depth := a.Depth
	for ; a.Parent != nil; a = a.Parent {
		if !a.Covers(need) || a.hasHadItsGPUs(need) {
			depth = a.Depth - 1
		}
	}
	return depth
}

// Excess returns the first axis that bears on a need, and on which the use with that need so many times more is above the guarantee.
func (a *Account) Excess(basis Basis, need vector.Vector, times int) (axis vector.Axis, exceeds bool) {
	for axis, guarantee := range a.guarantees[basis] {
		if guarantee > 0 && a.Use[vector.Later][axis]+schema.Quantity(times)*need[axis] > guarantee && a.Bears(axis, need) {
			return axis, true
		}
	}
	return 0, false
}

// Within reports whether the account covers need, and would be within its guarantee with it.
func (a *Account) Within(basis Basis, need vector.Vector) bool {
	_, exceeds := a.Excess(basis, need, 1)
	return !exceeds && a.Covers(need)
}

// Above reports whether a running task with this need is borrowed room, as far as this account goes.
func (a *Account) Above(basis Basis, need vector.Vector) bool {
	_, exceeds := a.Excess(basis, need, 0)
	return exceeds || !a.Covers(need)
}

// FallsBelow reports whether the account would be below its guarantee without need.
func (a *Account) FallsBelow(basis Basis, need vector.Vector) bool {
	for axis, guarantee := range a.guarantees[basis] {
		if guarantee > 0 && a.Use[vector.Later][axis]-need[axis] >= guarantee && a.Bears(axis, need) {
			return false
		}
	}
	return a.Covers(need)
}

// Outgrows reports whether need is above the guarantee all by itself.
func (a *Account) Outgrows(need vector.Vector) bool {
	for axis, guarantee := range a.guarantees[Installed] {
		if guarantee > 0 && need[axis] > guarantee && a.Bears(axis, need) {
			return true
		}
	}
	return false
}
