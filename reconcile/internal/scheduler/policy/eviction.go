package policy

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// MayClaim reports whether the job's next placement has a right to anyone's room.
func MayClaim(c *cluster.Cluster, j *cluster.Job) bool {
	return c.Spec.Cluster.Preemption.Enabled && HasRightToEvict(j) && HasEvictionsLeft(j)
}

// HasRightToEvict reports whether a guarantee, a priority or fair share could let the job's next placement evict.
func HasRightToEvict(j *cluster.Job) bool {
	return j.Queue.PreemptByPriority || IsEntitled(j) || IsBelowShare(j)
}

// MayWait reports whether a job would stay until its victims have stopped.
func MayWait(j *cluster.Job) bool { return j.Spec.MaxWait == nil || *j.Spec.MaxWait > 0 }

// HasEvictionsLeft is the part of MayClaim that differs between the jobs of one class and queue.
// Each placement may cause evictions once until there is new input, which is why evictions stop.
func HasEvictionsLeft(j *cluster.Job) bool {
	return MayWait(j) && j.Evictions < j.Spec.Replicas/j.Class.Tasks
}

// MayEvict reports whether priorities and `preemptible` let one job evict another.
func MayEvict(claimant, victim *cluster.Job) bool {
	if victim.Declared && victim.Name == claimant.RollsOver() {
		return false
	}
	if victim.Queue == claimant.Queue {
		return claimant.Queue.PreemptByPriority && victim.Spec.Priority < claimant.Spec.Priority
	}
	return Shield(claimant, victim) == nil
}

// Shield returns the nearest queue on a victim's side that is not preemptible, or nil.
func Shield(claimant, victim *cluster.Job) *cluster.Queue {
	return victim.Queue.Nearest(func(q *cluster.Queue) bool { return !q.Preemptible && !q.Includes(claimant.Queue) })
}

// EvictableAt returns the end of an attempt's min_runtime.
func EvictableAt(a *cluster.Attempt) time.Time {
	return a.Settings.MinRuntime.After(a.PlacedAt)
}

// GraceAllows reports whether max_in_grace leaves room to evict so much more. One claim always may.
func GraceAllows(c *cluster.Cluster, p *cluster.Partition, need vector.Vector) bool {
	if slices.Max(p.InGrace) == 0 {
		return true
	}
	limit := c.Axes.Zero()
	for axis, capacity := range p.Capacity {
		limit[axis] = c.Spec.Cluster.Preemption.MaxInGrace.Of(capacity)
		if c.Axes[axis].IsTyped() {
			limit[axis] = vector.Unlimited
		}
	}
	_, overflows := vector.Overflow(p.InGrace, need, limit)
	return !overflows
}
