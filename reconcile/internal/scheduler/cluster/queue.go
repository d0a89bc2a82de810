package cluster

import (
	"iter"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Queue is what a queue counts over all partitions. Its counts include the queues below.
type Queue struct {
	schema.Queue
	Name   schema.QueueName
	Parent *Queue
	// Children are ordered by name.
	Children []*Queue
	// PerUser is the user_limit with its percentages resolved, or nil. Users is kept only with one.
	PerUser vector.Vector
	Users   UsersUse
	// Total is the total_limit, resolved likewise, or nil. Use is kept only with that, or with an allowance.
	Total vector.Vector
	Use   vector.Use
	// IsSpent says that nothing is left of its allowance.
	IsSpent bool
	// RunningJobs also counts the jobs that have only a claim.
	RunningJobs int
	// runningRuns counts the runs of each declared job among them. In RunningJobs they are one job.
	runningRuns map[schema.JobName]int
	// Version counts the changes to its tasks. UserVersions, which is kept with Users, has it as of each user's last.
	Version      int
	UserVersions map[schema.UserName]int
	// priorities counts those of its own running jobs. It is kept only with preempt_by_priority.
	priorities map[int]int
}

// UsersUse holds only the users that use something.
type UsersUse map[schema.UserName]vector.Use

func (u UsersUse) charge(user schema.UserName, need vector.Vector, times vector.Times) {
	use, isKnown := u[user]
	if !isKnown {
		use = vector.Use{make(vector.Vector, len(need)), make(vector.Vector, len(need))}
		u[user] = use
	}
	use.Add(need, times)
	if slices.Max(use[vector.Now]) == 0 && slices.Max(use[vector.Later]) == 0 {
		delete(u, user)
	}
}

func newQueues(spec *schema.Spec, axes vector.Axes) map[schema.QueueName]*Queue {
	declared := spec.EffectiveQueues()
	queues := make(map[schema.QueueName]*Queue, len(declared))
	for name, settings := range declared {
		q := &Queue{Queue: settings, Name: name}
		if !settings.UserLimit.IsZero() {
			q.PerUser, q.Users = axes.Zero(), UsersUse{}
			q.UserVersions = map[schema.UserName]int{}
		}
		if !settings.TotalLimit.IsZero() {
			q.Total = axes.Zero()
		}
		if q.Total != nil || q.Allowance != nil {
			q.Use = axes.NoUse()
		}
		if settings.PreemptByPriority {
			q.priorities = map[int]int{}
		}
		queues[name] = q
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		q := queues[name]
		q.Parent = queues[q.Queue.Parent]
		if q.Parent != nil {
			q.Parent.Children = append(q.Parent.Children, q)
		}
	}
	return queues
}

// resolveLimits takes a total_limit's percentages of all partitions, and a user_limit's of what the queue may use in them together.
func (q *Queue) resolveLimits(axes vector.Axes, partitions []*Partition) {
	capacity, ceiling := axes.Zero(), axes.Zero()
	for _, p := range partitions {
		capacity.Add(p.Capacity, 1)
		if account := p.Accounts[q.Name]; account != nil {
			ceiling.Add(account.Ceiling, 1)
		}
	}
	resolve := func(limit vector.Vector, declared schema.Budget, whole vector.Vector) {
		for axis := range limit {
			limit[axis] = vector.Unlimited
			if portion, isLimited := declared.Portion(axes[axis]); isLimited {
				limit[axis] = portion.Of(whole[axis])
			}
		}
	}
	resolve(q.Total, q.TotalLimit, capacity)
	for axis, total := range q.Total {
		ceiling[axis] = min(ceiling[axis], total)
	}
	resolve(q.PerUser, q.UserLimit, ceiling)
}

// chargeUser adds need to the use of this queue and of those above, and to a user's part of that.
func (q *Queue) chargeUser(user schema.UserName, need vector.Vector, times vector.Times) {
	for ; q != nil; q = q.Parent {
		q.Version++
		if q.Use[vector.Now] != nil {
			q.Use.Add(need, times)
		}
		if q.Users != nil {
			q.Users.charge(user, need, times)
			q.UserVersions[user] = q.Version
		}
	}
}

func (q *Queue) countPriority(priority, change int) {
	if q == nil || q.priorities == nil {
		return
	}
	q.priorities[priority] += change
	if q.priorities[priority] == 0 {
		delete(q.priorities, priority)
	}
}

// PreemptsSomeFor reports whether the queue has preempt_by_priority, and a running job with a lower priority.
func (q *Queue) PreemptsSomeFor(priority int) bool {
	for running := range q.priorities {
		if running < priority {
			return true
		}
	}
	return false
}

// Includes reports whether other is this queue or one below it.
func (q *Queue) Includes(other *Queue) bool {
	return other.Nearest(func(above *Queue) bool { return above == q }) != nil
}

// Nearest returns the first queue, from this one up, that meets a test, or nil. It may be called on nil.
func (q *Queue) Nearest(test func(*Queue) bool) *Queue {
	for q != nil && !test(q) {
		q = q.Parent
	}
	return q
}

// IsUnderUserLimit reports whether this queue, or one above it, has a user_limit.
func (q *Queue) IsUnderUserLimit() bool {
	return q.Nearest(func(q *Queue) bool { return q.PerUser != nil }) != nil
}

// RunningJobsUnder yields the jobs of a queue, and of those below it, that have a task on a node or a claim.
func (c *Cluster) RunningJobsUnder(top *Queue) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		for queues := []*Queue{top}; len(queues) > 0; queues = append(queues[1:], queues[0].Children...) {
			for _, p := range c.Partitions {
				account := p.Accounts[queues[0].Name]
				if account == nil {
					continue
				}
				for j := range account.Running {
					if !yield(j) {
						return
					}
				}
			}
		}
	}
}
