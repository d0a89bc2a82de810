package preempt

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// CouldClaim returns false only if no job could claim now that is at least as large as a stand-in, and
// has its queue, user, GPUs, devices and number of tasks, and no higher a priority. It plans nothing.
func (p Preemptor) CouldClaim(clock *policy.Clock, floor *cluster.Job) bool {
	c := p.Cluster
	if !c.Spec.Cluster.Preemption.Enabled {
		return false
	}
	if hasLessRightThanLarger(floor) {
		return true
	}
	over, overflows := policy.OverflowOf(floor, floor.Class.Total, vector.Later)
	needsOwnQueue := !policy.IsEntitled(floor) && !policy.IsBelowShare(floor) || overflows && (over.Account == floor.Account.Account || over.Queue == floor.Queue)
	if needsOwnQueue && !floor.Queue.PreemptsSomeFor(floor.Spec.Priority) {
		return false
	}
	if overflows && !policy.GraceAllows(c, floor.Partition, leastToFree(floor, over)) {
		return false
	}
	for terms := range p.termsFor(clock, floor) {
		if p.Planner.CouldEvict(clock, floor, terms) {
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

// leastToFree returns what must go for a job to be within a limit that it would pass.
func leastToFree(j *cluster.Job, over policy.Overflow) vector.Vector {
	least := make(vector.Vector, len(j.Class.Total))
	least[over.Axis] = over.Used + j.Class.Total[over.Axis] - over.Limit
	if over.IsSoft() {
		least[over.Axis] -= policy.SoftMargin(j.Class.Largest()[over.Axis])
	}
	return least
}
