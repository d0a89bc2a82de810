package policy

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// The rules here are about two jobs under one limit or guarantee, of which one has a hold or may get one.

// OutermostLimit returns the highest queue, at or above a job's, that may have a limit of any kind, or nil.
// Jobs share no limit unless it is the same for both.
func OutermostLimit(j *cluster.Job) (outermost *cluster.Queue) {
	for q := j.Queue; q != nil; q = q.Parent {
		if q.PerUser != nil || q.MaxRunningJobs != nil || !q.Limit.IsZero() || len(q.Partitions) > 0 {
			outermost = q
		}
	}
	return outermost
}

// OutgrowsLimits reports whether a job's next placement is above one of its limits all by itself.
func OutgrowsLimits(j *cluster.Job) bool {
	for over := range Overflows(j, j.Class.Total, vector.Later) {
		if over.Excess > over.Used {
			return true
		}
	}
	return false
}

// TakesLimit returns a queue whose limit or user_limit would have no room for a waiting job once
// another has started under it, or nil.
func TakesLimit(c *cluster.Cluster, j, waiting *cluster.Job) *cluster.Queue {
	if waiting.Account == nil || OutermostLimit(waiting) == nil {
		return nil
	}
	both := slices.Clone(waiting.Class.Total)
	for axis, quantity := range j.Class.Total {
		if quantity == 0 || both[axis] == 0 {
			both[axis] = 0
		} else {
			both[axis] += quantity
		}
	}
	for over := range Overflows(waiting, both, vector.Later) {
		if owner := over.Owner(c); over.Counts(owner, j, j.Partition) {
			return owner
		}
	}
	return nil
}

// TakesLastPlace returns a queue whose max_running_jobs would keep a waiting job from starting once another has, or nil.
func TakesLastPlace(j, waiting *cluster.Job) *cluster.Queue {
	if j.CountsAsRunning {
		return nil
	}
	return waiting.Queue.Nearest(func(q *cluster.Queue) bool { return placesLeft(q, waiting) == 1 && q.Includes(j.Queue) })
}

// IsNearLimit is false if a job takes no limit and no last place from any job that needs at most so much.
func IsNearLimit(j *cluster.Job, most vector.Vector) bool {
	both := slices.Clone(most)
	for axis, quantity := range j.Class.Total {
		both[axis] += quantity + SoftMargin(j.Class.Need()[axis])
	}
	_, overflows := OverflowOf(j, both, vector.Later)
	return overflows || j.Queue.Nearest(func(q *cluster.Queue) bool { return placesLeft(q, j) <= 1 }) != nil
}

// KeptGuarantee returns the account of whose guarantee a job's hold may keep a part, or nil. That is
// the nearest which is about the job, if the job needs at most half of it.
func KeptGuarantee(holder *cluster.Job) *shares.Account {
	for account := holder.Account.Account; account.Parent != nil; account = account.Parent {
		if !account.Covers(holder.Class.Total) {
			continue
		}
		if account.Outgrows(holder.Class.Total.Scaled(2)) {
			return nil
		}
		return account
	}
	return nil
}

// TakesGuarantee reports whether a holder would be beyond its KeptGuarantee once another job of its queue had started.
func TakesGuarantee(j, holder *cluster.Job) bool {
	account := KeptGuarantee(holder)
	if account == nil || !account.Covers(j.Class.Total) {
		return false
	}
	both := slices.Clone(holder.Class.Total)
	both.Add(j.Class.Total, 1)
	return !account.Within(shares.Installed, both)
}

// OutgrowsGuarantees reports whether a job's next placement is too large for every guarantee at or above its queue.
func OutgrowsGuarantees(j *cluster.Job) bool {
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		if account.Covers(j.Class.Total) && !account.Outgrows(j.Class.Total) {
			return false
		}
	}
	return true
}
