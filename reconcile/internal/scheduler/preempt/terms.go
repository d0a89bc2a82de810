package preempt

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/makeroom"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// terms are those on which one job may evict others. They implement makeroom.EvictionTerms.
type terms struct {
	cluster  *cluster.Cluster
	clock    *policy.Clock
	claimant *cluster.Job
	right    policy.Right
	// pushesBelow allows a victim whose going leaves its queue below its guarantee.
	pushesBelow bool
	// byShare, if not nil, is the claimant's right in place of any by its guarantee.
	byShare policy.ShareRight
	// gpusByShare is no less than the GPUs that go by that right.
	gpusByShare schema.Quantity
	validUntil  time.Time
}

func (t *terms) Key() makeroom.TermsKey {
	key := makeroom.TermsKey{Queue: t.claimant.Queue, Right: t.right, PushesBelow: t.pushesBelow, RollsOver: t.claimant.RollsOver()}
	if t.byShare != nil {
		key.ByShare, key.GPUs = true, t.claimant.Class.Total[vector.GPU]
	}
	if key.Queue.PreemptByPriority {
		key.Priority = t.claimant.Spec.Priority
	}
	return key
}

func (t *terms) Shares() policy.ShareRight { return t.byShare }

func (t *terms) ValidUntil() time.Time { return t.validUntil }

func (t *terms) RemovesNeighbours() bool { return true }

// Rank puts the most distant queue first, then low priority, then young tasks.
func (t *terms) Rank(a *cluster.Attempt) (makeroom.Rank, bool) {
	victim := a.Job
	common, _ := policy.Meeting(t.claimant, victim)
	if !t.right.Reaches(common) || !policy.MayEvict(t.claimant, victim) {
		return makeroom.Rank{}, false
	}
	if evictable := policy.EvictableAt(a); !t.clock.HasReached(evictable) {
		t.validUntil = cluster.Sooner(t.validUntil, evictable)
		return makeroom.Rank{}, false
	}
	return makeroom.Rank{int64(common.Depth), int64(victim.Spec.Priority), -a.PlacedAt.UnixNano()}, true
}

// Allows demands that every queue on the victim's side is above its guarantee.
func (t *terms) Allows(victim *cluster.Job, need vector.Vector) bool {
	common, account := policy.Meeting(t.claimant, victim)
	if t.byShare != nil && victim.Queue != t.claimant.Queue {
		return t.byShare.Allows(common, account, need)
	}
	return t.right.Allows(common, account, need, t.pushesBelow)
}

// Excess demands that the claimant ends within its limits, and that its branch ends within
// its guarantee wherever it meets that of a victim.
func (t *terms) Excess(victims []*makeroom.Victim) func(*makeroom.Victim) bool {
	j := t.claimant
	switch over, overflows := policy.CountedOverflow(j); {
	case overflows && over.Account != nil:
		return t.frees(over.Account, over.Axis)
	case overflows:
		return func(v *makeroom.Victim) bool {
			return v.Need[over.Axis] > 0 && over.Counts(over.Queue, v.Job, j.Partition)
		}
	}
	for account := j.Account.Account; account.Parent != nil && t.byShare == nil; account = account.Parent {
		axis, exceeds := account.Excess(t.right.Basis, j.Class.Total, 0)
		meetsAbove := func(v *makeroom.Victim) bool { return v.IsGone && v.Rank[0] == int64(account.Parent.Depth) }
		if exceeds && t.right.Reaches(account.Parent) && slices.ContainsFunc(victims, meetsAbove) {
			return t.frees(account, axis)
		}
	}
	return nil
}

// frees returns the test of whether a victim's going lowers the use of a queue at or above the claimant's.
func (t *terms) frees(account *shares.Account, axis vector.Axis) func(*makeroom.Victim) bool {
	return func(v *makeroom.Victim) bool {
		common, _ := policy.Meeting(t.claimant, v.Job)
		return v.Need[axis] > 0 && common.Depth >= account.Depth
	}
}

// MayFree goes by max_in_grace, and by what fair share can take.
func (t *terms) MayFree(need vector.Vector) bool {
	if t.byShare != nil && !t.claimant.Queue.PreemptByPriority && need[vector.GPU] > t.gpusByShare {
		return false
	}
	return policy.GraceAllows(t.cluster, t.claimant.Partition, need)
}

// MostGPUs goes by what each queue has above its guarantee.
func (t *terms) MostGPUs(largest schema.Quantity) schema.Quantity {
	return t.mostGPUsOf(t.claimant.Partition.Tree.Root, largest)
}

func (t *terms) mostGPUsOf(account *shares.Account, largest schema.Quantity) schema.Quantity {
	common := account.Common(t.claimant.Account.Account)
	isOwnBranch := common == account
	if !isOwnBranch && (!t.right.Reaches(common) || !t.cluster.Queues[account.Name].Preemptible) {
		return 0
	}
	if account == t.claimant.Account.Account && !t.claimant.Queue.PreemptByPriority {
		return 0
	}
	most := account.Use[vector.Later][vector.GPU]
	for _, child := range account.Children {
		most -= child.Use[vector.Later][vector.GPU] - t.mostGPUsOf(child, largest)
	}
	switch {
	case isOwnBranch:
		return most
	case account.Parent == common:
		return min(most, account.MostGiven(t.right.Basis, vector.GPU, largest))
	default:
		return min(most, account.MostGiven(shares.Backed, vector.GPU, largest))
	}
}
