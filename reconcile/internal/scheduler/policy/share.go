package policy

import (
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Under preemption's fair_share, a job may also take borrowed room from a branch with a higher present share.
// That branch must be left with no less than the job's then has, so the victim never has a right to take it back.
// Past use plays no part: it changes with time alone, so evictions would never stop.

// tolerance keeps equal shares equal, whatever the rounding of their weights.
const tolerance = 1e-12

// lead is how many times the job's share the other branch must have. A large cluster would otherwise evict over each task that ends.
const lead = 1.02

// IsBelowShare is false if fair share gives a job's next placement a right to no one's room.
func IsBelowShare(j *cluster.Job) bool {
	if !j.Partition.Tree.EvictsToShares {
		return false
	}
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		if account.Parent.TopShare() > lead*account.PresentShare(j.Class.Total, 1) {
			return true
		}
	}
	return false
}

// ShareRight has, for each depth at which a victim's branch may meet a job's, the share that the job's would have with it.
type ShareRight []float64

// AnyDepth is the Right that goes with a ShareRight.
var AnyDepth = Right{Basis: shares.Present, depths: math.MaxUint64}

// ShareRightOf must not be called during a trial.
func ShareRightOf(j *cluster.Job) ShareRight {
	right := make(ShareRight, j.Account.Depth)
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		right[account.Parent.Depth] = account.PresentShare(j.Class.Total, 1)
	}
	return right
}

// Reaches reports whether a task with some need is borrowed, by a branch with a higher share.
func (r ShareRight) Reaches(common, victim *shares.Account, need vector.Vector) bool {
	if common == victim || common.Depth >= len(r) {
		return false
	}
	return victim.BranchBelow(common).PresentShare(need, 0) > lead*r[common.Depth] && AnyDepth.Allows(common, victim, need, true)
}

// MostGPUs returns no less than the GPUs that Allows would let go for a job, from other queues.
func (r ShareRight) MostGPUs(j *cluster.Job) (most schema.Quantity) {
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		own := r[account.Parent.Depth]
		for _, other := range account.Parent.Children {
			if other.PresentShare(nil, 0) > lead*own {
				most += other.GPUsAbove(own - tolerance)
			}
		}
	}
	return most
}

// Allows also demands that the branch keeps as high a share without the task, and its guarantees.
func (r ShareRight) Allows(common, victim *shares.Account, need vector.Vector) bool {
	return r.Reaches(common, victim, need) && victim.BranchBelow(common).PresentShare(need, -1) >= r[common.Depth]-tolerance &&
		AnyDepth.Allows(common, victim, need, false)
}

// IsBehind reports whether a job's queue, or one above it, has of late had less than a sibling that runs something.
func IsBehind(j *cluster.Job) bool {
	for account := j.Account.Account; j.Partition.Tree.Remembers && account.Parent != nil; account = account.Parent {
		isAhead := func(other *shares.Account) bool {
			return other.PresentShare(nil, 0) > 0 && other.IsAheadOf(account)
		}
		if slices.ContainsFunc(account.Parent.Children, isAhead) {
			return true
		}
	}
	return false
}

// IsBehindHolder reports whether a job goes before a holder for their pasts: where their branches meet, the holder's is
// ahead. Its tasks must have as many GPUs as the holder's, so that it does not break up the room that is held.
func IsBehindHolder(j, holder *cluster.Job) bool {
	gpus := holder.Class.Largest()[vector.GPU]
	if !j.Partition.Tree.Remembers || gpus == 0 || j.Class.Largest()[vector.GPU] < gpus {
		return false
	}
	common := j.Account.Common(holder.Account.Account)
	if common == j.Account.Account || common == holder.Account.Account {
		return false
	}
	return holder.Account.BranchBelow(common).IsAheadOf(j.Account.BranchBelow(common)) && !IsEntitled(holder)
}
