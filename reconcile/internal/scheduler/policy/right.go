package policy

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// Two queues' claims are settled where their branches meet. Below that common ancestor, the top of the
// claimant's branch must end within its guarantee. So a parent's guarantee serves every leaf below it
// against outsiders, and a leaf's own guarantee serves it against its siblings.

// Right says whose room a job's next placement may take back. Equal rights allow the same.
type Right struct {
	// Basis is what both sides' guarantees are measured against.
	Basis shares.Basis
	// depths has a bit for each depth at which a victim's branch may meet the job's.
	depths uint64
}

// Rights returns the rights on which a job may try to evict, the narrowest first. Each includes the job's own queue.
//
// The first reaches as far as queues above the job are within their guarantees. The next reaches those that
// evictions inside them could bring back within. If a percentage has shrunk with the capacity, and that is
// what stands in the way, the job may also use the full guarantee, against queues that are above their full ones.
func Rights(j *cluster.Job) []Right {
	near, far := rightsOn(shares.Present, j)
	rights := slices.Compact([]Right{near, far})
	if fullNear, fullFar := rightsOn(shares.Installed, j); j.Partition.Tree.IsReduced() && fullFar.depths != near.depths {
		rights = append(rights, fullNear, fullFar)
	}
	return slices.Compact(rights)
}

func rightsOn(basis shares.Basis, j *cluster.Job) (near, far Right) {
	near = Right{basis, 1 << j.Account.Depth}
	far = near
	isEntitledBelow := false
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		if account.Within(basis, j.Class.Total) {
			near.depths |= 1 << account.Parent.Depth
			isEntitledBelow = true
		}
		if isEntitledBelow && account.Covers(j.Class.Total) {
			far.depths |= 1 << account.Parent.Depth
		}
	}
	return near, far
}

// Meeting returns the account in which a victim's branch meets the claimant's, and the victim's own.
// A victim whose queue is no longer admitted to the claimant's partition counts as the root's.
func Meeting(claimant, victim *cluster.Job) (common, own *shares.Account) {
	own = claimant.Partition.Tree.Root
	if account := victim.AccountIn(claimant.Partition); account != nil {
		own = account.Account
	}
	return own.Common(claimant.Account.Account), own
}

// Reaches reports whether the right extends to the queues whose branches meet the job's in an account.
func (r Right) Reaches(common *shares.Account) bool { return r.depths&(1<<common.Depth) != 0 }

// Allows reports whether a task with some need is borrowed room: every queue from its own up to the common
// ancestor is above its guarantee. Unless pushesBelow, each must also keep its guarantee without the task.
func (r Right) Allows(common, victim *shares.Account, need vector.Vector, pushesBelow bool) bool {
	for account := victim; account != common; account = account.Parent {
		basis := shares.Backed
		if account.Parent == common {
			basis = r.Basis
		}
		if !account.Above(basis, need) || !pushesBelow && account.FallsBelow(basis, need) {
			return false
		}
	}
	return true
}

// Guarantor returns the nearest queue, at or above the job's, within whose guarantee its next placement is, or nil.
func Guarantor(j *cluster.Job) *shares.Account {
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		if account.Within(shares.Present, j.Class.Total) || account.Within(shares.Installed, j.Class.Total) {
			return account
		}
	}
	return nil
}

// IsEntitled reports whether the job's next placement is within the guarantee of its queue, or of one above it.
func IsEntitled(j *cluster.Job) bool { return Guarantor(j) != nil }

// IsOwedBefore reports whether, where the branches of two jobs of one partition meet, the first job's
// would be within its guarantee and the other's would borrow.
func IsOwedBefore(j, other *cluster.Job) bool {
	common := j.Account.Common(other.Account.Account)
	if common == j.Account.Account || common == other.Account.Account {
		return false
	}
	mine, theirs := j.Account.BranchBelow(common), other.Account.BranchBelow(common)
	isOwedOn := func(basis shares.Basis) bool {
		return mine.Within(basis, j.Class.Total) && !theirs.Within(basis, other.Class.Total)
	}
	return isOwedOn(shares.Present) || isOwedOn(shares.Installed)
}
