package policy

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// The rules here are about two jobs under one limit or guarantee, of which one has a hold or may get one.

// OutermostLimit returns the highest queue, at or above a job's, that may have a limit of any kind, or nil.
// Jobs share no limit unless it is the same for both.
func OutermostLimit(j *cluster.Job) (outermost *cluster.Queue) {
	for q := j.Queue; q != nil; q = q.Parent {
		if q.PerUser != nil || q.Total != nil || q.MaxRunningJobs != nil || !q.Limit.IsZero() || len(q.Partitions) > 0 {
			outermost = q
		}
	}
	return outermost
}

// LimitsSize reports whether a job is under a limit of CPU or memory. If not, all jobs of its shape, queue and user are within their limits or none is.
func LimitsSize(j *cluster.Job) bool {
	vast := vector.Vector{vector.CPU: vector.Unlimited / 2, vector.Memory: vector.Unlimited / 2}
	_, overflows := OverflowOf(j, vast, vector.Later)
	return overflows
}

// OutgrowsLimits reports whether a job's next placement is above one of its limits all by itself.
func OutgrowsLimits(j *cluster.Job) bool { return IsAboveLimits(j, j.Class.Total) }

// IsAboveLimits is the same for any need.
func IsAboveLimits(j *cluster.Job, need vector.Vector) bool {
	for over := range Overflows(j, need, vector.Later) {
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

// IsOverLimitOf reports whether a job waits for room under a limit that counts another job too.
func IsOverLimitOf(c *cluster.Cluster, waiting, other *cluster.Job) bool {
	for over := range Overflows(waiting, waiting.Class.Total, vector.Later) {
		if other.Class.Total[over.Axis] > 0 && over.Excess <= over.Used && over.Counts(over.Owner(c), other, other.Partition) {
			return true
		}
	}
	return false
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
	var buffer [8]schema.Quantity
	both, largest := append(buffer[:0], most...), j.Class.Largest()
	for axis, quantity := range j.Class.Total {
		both[axis] += quantity + SoftMargin(largest[axis])
	}
	_, overflows := OverflowOf(j, both, vector.Later)
	return overflows || j.Queue.Nearest(func(q *cluster.Queue) bool { return placesLeft(q, j) <= 1 }) != nil
}

// NearestGuarantee returns the nearest account, at or above a job's, with a guarantee of something
// that the job asks for, or nil.
func NearestGuarantee(j *cluster.Job) *shares.Account {
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		if account.Covers(j.Class.Total) {
			return account
		}
	}
	return nil
}

// TakesGuarantee reports whether a holder would be beyond its NearestGuarantee once another job of its queue had started.
func TakesGuarantee(j, holder *cluster.Job) bool {
	account := NearestGuarantee(holder)
	if account == nil || !account.Covers(j.Class.Total) {
		return false
	}
	var buffer [8]schema.Quantity
	both := append(vector.Vector(buffer[:0]), holder.Class.Total...)
	both.Add(j.Class.Total, 1)
	return !account.Within(shares.Installed, both)
}
