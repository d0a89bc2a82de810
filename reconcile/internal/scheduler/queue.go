package scheduler

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// queue holds what a queue counts over all partitions. Its counts include the queues below.
type queue struct {
	schema.Queue
	name     schema.QueueName
	parent   *queue
	children []*queue
	// userLimit is nil if the queue has none. Only then is users not kept.
	userLimit   vector.Vector
	users       map[schema.UserName]vector.Vector
	runningJobs int
}

func (s *Scheduler) buildQueues() {
	declared := s.spec.EffectiveQueues()
	s.queues = make(map[schema.QueueName]*queue, len(declared))
	for name, settings := range declared {
		s.queues[name] = &queue{Queue: settings, name: name}
		if !settings.UserLimit.IsZero() {
			s.queues[name].userLimit, s.queues[name].users = s.axes.Zero(), make(map[schema.UserName]vector.Vector)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		q := s.queues[name]
		if q.parent = s.queues[q.Parent]; q.parent != nil {
			q.parent.children = append(q.parent.children, q)
		}
	}
}

// resolveUserLimit takes percentages of the queue's limits in all partitions together.
func (s *Scheduler) resolveUserLimit(q *queue) {
	ceiling := s.axes.Zero()
	for _, partition := range s.partitions {
		if account := partition.tree.Account(q.name); account != nil {
			ceiling.Add(account.Ceiling, 1)
		}
	}
	for axis, resource := range s.axes {
		q.userLimit[axis] = vector.Unlimited
		if portion, limited := q.UserLimit.Portion(resource); limited {
			q.userLimit[axis] = portion.Of(ceiling[axis])
		}
	}
}

// chargeUser adds need so many times to a user's use of this queue and of those above.
func (q *queue) chargeUser(user schema.UserName, need vector.Vector, times int) {
	for ; q != nil; q = q.parent {
		if q.users != nil {
			chargeUser(q.users, user, need, times)
		}
	}
}

// chargeUser keeps only the users that use something.
func chargeUser(users map[schema.UserName]vector.Vector, user schema.UserName, need vector.Vector, times int) {
	used := users[user]
	if used == nil {
		used = make(vector.Vector, len(need))
		users[user] = used
	}
	if used.Add(need, times); slices.Max(used) == 0 {
		delete(users, user)
	}
}

func (q *queue) countRunningJob(change int) {
	for ; q != nil; q = q.parent {
		q.runningJobs += change
	}
}

// nearest returns the first queue, from this one up, that meets a test.
func (q *queue) nearest(test func(*queue) bool) *queue {
	for q != nil && !test(q) {
		q = q.parent
	}
	return q
}

func (q *queue) isPaused() bool { return q.State == schema.QueuePaused }

func (q *queue) isFull() bool { return q.MaxRunningJobs != nil && q.runningJobs >= *q.MaxRunningJobs }

// usedBy returns a user's use of a queue that has a user_limit.
func (q *queue) usedBy(user schema.UserName) vector.Vector {
	if used := q.users[user]; used != nil {
		return used
	}
	return make(vector.Vector, len(q.userLimit))
}
