package policy

import (
	"iter"
	"math"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// BothMoments is when a task that starts now must fit.
var BothMoments = []vector.Moment{vector.Now, vector.Later}

// LimitKind is the argument of a queue that sets a limit.
type LimitKind string

// The kinds of limits.
const (
	PartitionLimit LimitKind = "limit"
	TotalLimit     LimitKind = "total_limit"
	UserLimit      LimitKind = "user_limit"
)

// Overflow is a limit that leaves no room for something.
type Overflow struct {
	Kind LimitKind
	// Account is set for a PartitionLimit, and else Queue is.
	Account *shares.Account
	Queue   *cluster.Queue
	Axis    vector.Axis
	// Excess is by how much the limit would be passed, beyond what a soft one allows.
	Used, Limit, Excess schema.Quantity
	// job is the one that the limit has no room for.
	job *cluster.Job
}

// Overflows yields each limit, nearest first, and then each total_limit and user_limit, that a job would pass with need more.
func Overflows(j *cluster.Job, need vector.Vector, moments ...vector.Moment) iter.Seq[Overflow] {
	return func(yield func(Overflow) bool) { overflows(j, need, false, moments, yield) }
}

// overflows takes need out of what is used if a trial already counts it.
func overflows(j *cluster.Job, need vector.Vector, isCounted bool, moments []vector.Moment, yield func(Overflow) bool) {
	check := func(over Overflow, use vector.Use, limit vector.Vector, isSoft bool) (goesOn bool) {
		for _, moment := range moments {
			for axis, quantity := range need {
				if quantity == 0 || limit[axis] == vector.Unlimited {
					continue
				}
				over.Axis, over.Limit, over.Used = axis, limit[axis], 0
				if use[moment] != nil {
					over.Used = use[moment][axis]
				}
				if isCounted {
					over.Used -= quantity
				}
				if isSoft {
					quantity -= SoftMargin(j.Class.Largest()[axis])
				}
				over.Excess = quantity - (over.Limit - over.Used)
				if over.Excess > 0 && !yield(over) {
					return false
				}
			}
		}
		return true
	}
	for account := j.Account.Account; account.Parent != nil; account = account.Parent {
		if !check(Overflow{Kind: PartitionLimit, Account: account, job: j}, account.Use, account.Limit, false) {
			return
		}
	}
	for q := j.Queue; q != nil; q = q.Parent {
		if q.Total != nil && !check(Overflow{Kind: TotalLimit, Queue: q, job: j}, q.Use, q.Total, false) {
			return
		}
		if q.PerUser != nil && !check(Overflow{Kind: UserLimit, Queue: q, job: j}, q.Users[j.Spec.User], q.PerUser, q.SoftUserLimit) {
			return
		}
	}
}

// OverflowOf returns the first of Overflows.
func OverflowOf(j *cluster.Job, need vector.Vector, moments ...vector.Moment) (Overflow, bool) {
	return firstOverflow(j, need, false, moments)
}

// CountedOverflow is OverflowOf at the later moment, for a placement that a trial already counts.
func CountedOverflow(j *cluster.Job) (Overflow, bool) {
	return firstOverflow(j, j.Class.Total, true, []vector.Moment{vector.Later})
}

func firstOverflow(j *cluster.Job, need vector.Vector, isCounted bool, moments []vector.Moment) (first Overflow, isFound bool) {
	overflows(j, need, isCounted, moments, func(over Overflow) bool {
		first, isFound = over, true
		return false
	})
	return first, isFound
}

// Owner returns the queue that has the limit.
func (o Overflow) Owner(c *cluster.Cluster) *cluster.Queue {
	if o.Account != nil {
		return c.Queues[o.Account.Name]
	}
	return o.Queue
}

// Counts reports whether the tasks that a job has in a partition count against the limit, whose Owner is given.
func (o Overflow) Counts(owner *cluster.Queue, j *cluster.Job, p *cluster.Partition) bool {
	if o.Account != nil {
		return p == o.job.Partition && owner.Includes(j.Queue) && j.AccountIn(p) != nil
	}
	return (o.Kind == TotalLimit || j.Spec.User == o.job.Spec.User) && owner.Includes(j.Queue)
}

// Attempts returns the running tasks that count against the limit, in no order.
func (o Overflow) Attempts(c *cluster.Cluster) (attempts []*cluster.Attempt) {
	owner := o.Owner(c)
	for j := range c.RunningJobsUnder(owner) {
		if o.Kind == UserLimit && j.Spec.User != o.job.Spec.User {
			continue
		}
		for _, a := range j.Attempts {
			if a.Need[o.Axis] > 0 && o.Counts(owner, j, a.Node.Partition) {
				attempts = append(attempts, a)
			}
		}
	}
	return attempts
}

// Version changes whenever Attempts, or their time limits, could have.
func (o Overflow) Version(c *cluster.Cluster) int {
	if o.Kind == UserLimit {
		return o.Queue.UserVersions[o.job.Spec.User]
	}
	return o.Owner(c).Version
}

// IsSoft reports whether it is a user_limit that a task may pass.
func (o Overflow) IsSoft() bool { return o.Kind == UserLimit && o.Queue.SoftUserLimit }

// SoftMargin is how far past a soft limit a task can take its user, who was just below it.
func SoftMargin(task schema.Quantity) schema.Quantity { return max(task-1, 0) }

// FullQueue returns the queue whose max_running_jobs keeps the job from starting, or nil.
func FullQueue(j *cluster.Job) *cluster.Queue {
	return j.Queue.Nearest(func(q *cluster.Queue) bool { return placesLeft(q, j) <= 0 })
}

// placesLeft returns how many more jobs a queue's max_running_jobs allows, as a job sees it. One that runs needs no place,
// and the runs of a rollout share one.
func placesLeft(q *cluster.Queue, j *cluster.Job) int {
	switch {
	case q.MaxRunningJobs == nil || len(j.Attempts) > 0 || q.RunsAnotherRunOf(j, j.CountsAsRunning):
		return math.MaxInt
	case j.CountsAsRunning:
		return *q.MaxRunningJobs - q.RunningJobs + 1
	default:
		return *q.MaxRunningJobs - q.RunningJobs
	}
}

// WithinLimits reports whether every limit of a queue allows the job's next placement.
func WithinLimits(j *cluster.Job, moments ...vector.Moment) bool {
	_, overflows := OverflowOf(j, j.Class.Total, moments...)
	return !overflows && FullQueue(j) == nil
}
