package policy

import (
	"cmp"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Turn is what orders the jobs of one queue. Package shares orders the queues.
type Turn struct {
	Priority int
	// UserShare is that of the job's user in the queue.
	UserShare float64
	ID        schema.JobID
	Variant   int
}

// Compare puts a higher priority first, then the user who has less, then the older job.
func (t Turn) Compare(other Turn) int {
	switch {
	case t.Priority != other.Priority:
		return cmp.Compare(other.Priority, t.Priority)
	case t.UserShare != other.UserShare:
		return cmp.Compare(t.UserShare, other.UserShare)
	default:
		return cmp.Or(cmp.Compare(t.ID, other.ID), cmp.Compare(t.Variant, other.Variant))
	}
}

// TurnOf returns a job's turn, given its user's share.
func TurnOf(j *cluster.Job, userShare float64) Turn {
	return Turn{j.Spec.Priority, userShare, j.ID, j.Rank}
}

// CompareJobs orders jobs as if they had one user.
func CompareJobs(a, b *cluster.Job) int { return TurnOf(a, 0).Compare(TurnOf(b, 0)) }

// UserShare returns the share of a job's user in its queue. It is 0 under the order "fifo".
func UserShare(j *cluster.Job) float64 {
	if j.Account == nil || j.Queue.Order != schema.FairOrder {
		return 0
	}
	switch tree, used := j.Partition.Tree, j.Account.Users[j.Spec.User][vector.Later]; {
	case tree.Remembers:
		return tree.ShareWithPast(used, j.Account.Pasts[j.Spec.User])
	case used != nil:
		return tree.Share(used)
	default:
		return 0
	}
}

// IsLarger reports whether one job's placement is a larger part of its partition than another's.
func IsLarger(j, other *cluster.Job) bool {
	return j.Partition.Tree.Size(j.Class.Total) > j.Partition.Tree.Size(other.Class.Total)
}
