package preempt

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// CouldClaim returns false only if no job could claim now that is at least as large as a stand-in, and
// has its queue, user, GPUs, devices and number of tasks, and no higher a priority. It plans nothing.
func (p Preemptor) CouldClaim(clock *policy.Clock, floor *cluster.Job) bool {
	c := p.Cluster
	switch {
	case !c.Spec.Cluster.Preemption.Enabled:
		return false
	case hasLessRightThanLarger(floor):
		return true
	case needsOwnQueue(floor) && !floor.Queue.PreemptsSomeFor(floor.Spec.Priority):
		return false
	}
	var graceAllows func(vector.Vector) bool
	if slices.Max(floor.Partition.InGrace) > 0 {
		graceAllows = func(need vector.Vector) bool { return policy.GraceAllows(c, floor.Partition, need) }
	}
	for terms := range p.termsFor(clock, floor) {
		if p.Planner.CouldPlan(clock, floor, terms, graceAllows) {
			return true
		}
	}
	return false
}

// hasLessRightThanLarger reports whether a guarantee above a job is of CPU or memory, of which the job asks for none.
func hasLessRightThanLarger(j *cluster.Job) bool {
	for _, axis := range [...]vector.Axis{vector.CPU, vector.Memory} {
		if j.Class.Total[axis] > 0 {
			continue
		}
		some := make(vector.Vector, len(j.Class.Total))
		some[axis] = 1
		for account := j.Account.Account; account.Parent != nil; account = account.Parent {
			if account.Covers(some) {
				return true
			}
		}
	}
	return false
}

// needsOwnQueue reports whether a job cannot claim without a victim in its own queue.
func needsOwnQueue(j *cluster.Job) bool {
	if !policy.IsEntitled(j) {
		return true
	}
	over, overflows := policy.OverflowOf(j, j.Class.Total, vector.Later)
	return overflows && (over.Account == j.Account.Account || over.Queue == j.Queue)
}
