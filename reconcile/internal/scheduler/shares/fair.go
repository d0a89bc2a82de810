package shares

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Past is a decayed mean of use on each axis. Nil is none.
type Past []float64

// presentWeight is how much present use counts beside the past. It divides room that comes free all at
// once between queues whose pasts are about equal.
const presentWeight = 1.0 / 128

// leadMargin is how much more one account must have had than another to count as ahead: 1%. Two equal
// queues change places all the time, and each change would otherwise have nodes drained for a large job.
const leadMargin = 0.01

// IsAheadOf reports whether the account has had clearly more of late than a sibling, for their weights.
func (a *Account) IsAheadOf(other *Account) bool { return a.rank > other.rank*(1+leadMargin) }

// AddPast adds to the past use of the account and of those above it.
func (a *Account) AddPast(past Past) {
	for ; a != nil; a = a.Parent {
		if a.past == nil {
			a.past = make(Past, len(past))
		}
		for axis, mean := range past {
			a.past[axis] += mean
		}
		a.measure()
	}
}

// PastShare returns the part of the capacity that the account has had of late.
func (a *Account) PastShare() float64 { return a.tree.ShareWithPast(nil, a.past) }

// ShareWithPast is Share for an order that remembers. Either argument may be nil.
func (t *Tree) ShareWithPast(used vector.Vector, past Past) (highest float64) {
	for axis, whole := range t.Root.Guarantee {
		if whole == 0 || axis != t.shareBy && (t.shareBy >= 0 || t.whole[axis] == 0) {
			continue
		}
		var mean float64
		if used != nil {
			mean = presentWeight * float64(used[axis])
		}
		if past != nil {
			mean += past[axis]
		}
		highest = max(highest, mean/float64(whole))
	}
	return highest
}

// PresentShare returns the account's later use, with need so many times more, as a share over its weight.
func (a *Account) PresentShare(need vector.Vector, times int) float64 {
	if times == 0 {
		return a.share
	}
	var buffer [8]schema.Quantity
	use := vector.Vector(append(buffer[:0], a.Use[vector.Later]...))
	use.Add(need, times)
	return a.tree.Share(use) / a.weight
}

// GPUsAbove returns no less than the GPUs that the account could lose and still have some PresentShare.
func (a *Account) GPUsAbove(share float64) schema.Quantity {
	gpus := a.Use[vector.Later][vector.GPU]
	var buffer [8]schema.Quantity
	rest := vector.Vector(append(buffer[:0], a.Use[vector.Later]...))
	rest[vector.GPU] = 0
	if a.tree.Share(rest)/a.weight >= share {
		return gpus
	}
	return max(gpus-schema.Quantity(share*a.weight*float64(a.tree.whole[vector.GPU])), 0)
}

// TopShare returns the highest PresentShare among the account's children.
func (a *Account) TopShare() float64 {
	if a.topShare < 0 {
		a.topShare = 0
		for _, child := range a.Children {
			a.topShare = max(a.topShare, child.share)
		}
	}
	return a.topShare
}

// Suspend takes the account's guarantee away, or gives it back. SetCapacity must follow.
func (a *Account) Suspend(isSuspended bool) { a.isSuspended = isSuspended }
