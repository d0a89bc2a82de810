package scheduler

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// overrides reports whether the job has a right to the room of a hold: its queue is within
// its guarantee and the holder's would borrow, or it could evict the holder by priority.
func (j *job) overrides(hold *reservation) bool {
	holder := hold.job
	switch {
	case holder.branch == nil || holder.partition != j.partition:
		return true
	case holder.branch != j.branch:
		return j.isOwedBefore(holder)
	case j.queue.PreemptByPriority && j.Spec.Priority > holder.Spec.Priority:
		return true
	}
	// A job that no guarantee can cover must not keep its own queue from taking that back. Once
	// only the queue's own tasks are in the way the hold binds again, so that it leads to a start.
	account := j.branch.account
	return j.Spec.Priority >= holder.Spec.Priority && account.EntitledDepth(j.shape.total) < account.Depth && account.Outgrows(holder.shape.total) &&
		slices.ContainsFunc(hold.inTheWay, func(a *attempt) bool { return a.job.queue != j.queue })
}

// isOwedBefore reports whether the job is within its guarantee where one of another queue would borrow.
func (j *job) isOwedBefore(other *job) bool {
	mine, theirs := j.branch.account, other.branch.account
	common := mine.Common(theirs).Depth
	return mine.EntitledDepth(j.shape.total) <= common && theirs.EntitledDepth(other.shape.total) > common
}

// outranks reports whether the job's turn comes before the holder's, and it is no smaller.
// A hold guards a job against smaller ones. If it also bound equals, freed room would go to
// the queues in rotation, whatever their shares. The jobs that overtook the holder do not
// count against it here, since they could use up its queue's turns for ever.
func (j *job) outranks(hold *reservation) bool {
	holder := hold.job
	axis := j.partition.tree.DominantAxis(holder.shape.total)
	if hold.firm || j.shape.total[axis] < holder.shape.total[axis] {
		return false
	}
	return slices.Max(hold.overtakers) == 0 || !holder.branch.account.LeadsWithout(hold.overtakers, j.branch.account)
}

// displaces reports whether a hold must give way to one for the job, whose turn comes first and
// which is larger. Under a backlog some small job always has a hold, so a large one would
// otherwise never get its own.
func (j *job) displaces(hold *reservation) bool {
	holder := hold.job
	if hold.firm || !j.isLargerThan(holder) {
		return false
	}
	if account := j.branch.account; holder.branch == j.branch {
		return j.Spec.Priority >= holder.Spec.Priority && account.EntitledDepth(j.shape.total) <= account.EntitledDepth(holder.shape.total)
	}
	return !holder.isOwedBefore(j)
}

// superiors returns the jobs of the same queue that would take a job's hold by priority.
func (s *Scheduler) superiors(j *job) (found []*job) {
	for _, u := range j.branch.bundles {
		for _, l := range u.lines {
			if other := l.jobs[0]; other.Spec.Priority > j.Spec.Priority && other.withinLimits(vector.Later) && s.misfit(j.partition, other.shape) == "" {
				found = append(found, other)
			}
		}
	}
	return found
}

// overtakers adds up what the job's queue runs though it was behind the job in line. It is zero
// if the queue runs a job as large, since then its large jobs do get their turns.
func (j *job) overtakers() vector.Vector {
	used := make(vector.Vector, len(j.shape.total))
	for other := range j.branch.running {
		if !j.isLargerThan(other) {
			clear(used)
			break
		}
		if compareJobs(j, other) < 0 {
			used.Add(other.shape.request.Need, len(other.attempts))
		}
	}
	return used
}

func (j *job) isLargerThan(other *job) bool {
	return j.partition.tree.Size(j.shape.total) > j.partition.tree.Size(other.shape.total)
}

// awaitsTurn reports whether a queue whose turn comes before the job's has a backlog of smaller
// jobs for the same nodes. A hold would bind those, and so win room beyond the job's share.
func (s *Scheduler) awaitsTurn(j *job) bool {
	for _, holder := range s.reserving[schema.Hold] {
		hold := holder.reservations[0]
		if !hold.firm || !hold.backlogged || holder.partition != j.partition || holder.branch == j.branch || !j.isLargerThan(holder) || j.overrides(hold) {
			continue
		}
		if s.usesAllNodesOf(j.partition, holder.shape, j.shape) {
			return true
		}
	}
	return false
}

// usesAllNodesOf reports whether one shape could use every node that another could.
func (s *Scheduler) usesAllNodesOf(p *partition, sh, other *shape) bool {
	pair := [2]*shape{sh, other}
	uses, known := s.cache.usesAllNodes[pair]
	if !known {
		uses = !slices.ContainsFunc(p.nodes, func(n *node) bool { return other.couldUse(n) && !sh.couldUse(n) })
		put(&s.cache.usesAllNodes, pair, uses)
		s.spend()
	}
	return uses
}

// couldUse reports whether a task of the shape could start on a node if that were empty.
func (sh *shape) couldUse(n *node) bool {
	return n.takesWork() && sh.filter.admits(n) && n.idleRoom.Holds(sh.request.Need)
}
