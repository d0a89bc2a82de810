package enforce

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// excess is a limit on one resource that running tasks together are past.
type excess struct {
	bound
	resource schema.Resource
	axis     vector.Axis
}

// bound is a limit on every resource, and what counts against it.
type bound struct {
	address schema.Address
	// format takes the use, the excess and the limit.
	format string
	// used is at the later moment, and follows a trial.
	used   func(vector.Axis) schema.Quantity
	limit  vector.Vector
	covers func(*cluster.Attempt) bool
}

// over returns by how much the limit is passed, which is not positive if it no longer is.
func (e excess) over() schema.Quantity { return e.used(e.axis) - e.limit[e.axis] }

func (e excess) counts(a *cluster.Attempt) bool { return a.Need[e.axis] > 0 && e.covers(a) }

func (e excess) describe() string {
	return fmt.Sprintf(e.format, words.Quantity(e.resource, e.used(e.axis)), e.resource.Format(e.over()), e.resource.Format(e.limit[e.axis]))
}

// excesses returns those of nodes, and then those of queues, the deepest first.
// gone is where the caller marks the attempts that its trial has removed.
func excesses(c *cluster.Cluster, gone map[*cluster.Attempt]bool) (all []excess) {
	c.ResolveShares()
	check := func(b bound) {
		for axis, resource := range c.Axes {
			if passed := (excess{b, resource, axis}); passed.over() > 0 {
				all = append(all, passed)
			}
		}
	}
	for _, n := range c.NodesByName() {
		if len(n.Attempts) > 0 {
			check(nodeBound(n))
		}
	}
	running := usersTasks{jobs: map[schema.UserName][]*cluster.Job{}, gone: gone}
	for _, j := range c.Jobs {
		if j.CountsAsRunning {
			running.jobs[j.Spec.User] = append(running.jobs[j.Spec.User], j)
		}
	}
	for _, q := range deepestFirst(c) {
		for _, p := range c.Partitions {
			if p.Accounts[q.Name] != nil {
				check(queueBound(q, p))
			}
		}
		if q.Total != nil {
			check(totalBound(q))
		}
		for _, user := range slices.Sorted(maps.Keys(q.Users)) {
			check(userBound(q, user, running))
		}
	}
	return all
}

func nodeBound(n *cluster.Node) bound {
	return bound{
		address: schema.Address{Type: schema.NodeBlock, Name: string(n.Name())},
		format:  "has %s in use, %s over the %s that it offers",
		used:    func(axis vector.Axis) schema.Quantity { return n.Taken(&n.Loads[vector.Later], axis) },
		limit:   n.Offered,
		covers:  func(a *cluster.Attempt) bool { return a.Node == n },
	}
}

func queueBound(q *cluster.Queue, p *cluster.Partition) bound {
	account := p.Accounts[q.Name]
	return bound{
		address: queueAddress(q),
		format:  "uses %s" + words.InPool(p.Name) + ", %s over its limit of %s",
		used:    func(axis vector.Axis) schema.Quantity { return account.Use[vector.Later][axis] },
		limit:   account.Limit,
		covers: func(a *cluster.Attempt) bool {
			return a.Node.Partition == p && a.Account() != nil && q.Includes(a.Job.Queue)
		},
	}
}

func totalBound(q *cluster.Queue) bound {
	return bound{
		address: queueAddress(q),
		format:  "uses %s, %s over its total_limit of %s",
		used:    func(axis vector.Axis) schema.Quantity { return q.Use[vector.Later][axis] },
		limit:   q.Total,
		covers:  func(a *cluster.Attempt) bool { return q.Includes(a.Job.Queue) },
	}
}

func userBound(q *cluster.Queue, user schema.UserName, running usersTasks) bound {
	used := func(axis vector.Axis) schema.Quantity {
		use, isKnown := q.Users[user]
		if !isKnown {
			return 0
		}
		over := use[vector.Later][axis] - q.PerUser[axis]
		if q.SoftUserLimit && over > 0 && over <= policy.SoftMargin(running.largest(user, q, axis)) {
			return q.PerUser[axis] // One task has taken the user past it, as it may.
		}
		return use[vector.Later][axis]
	}
	return bound{
		address: queueAddress(q),
		format:  "has user " + strings.ReplaceAll(words.User(user), "%", "%%") + " at %s, %s over its user_limit of %s",
		used:    used,
		limit:   q.PerUser,
		covers:  func(a *cluster.Attempt) bool { return a.Job.Spec.User == user && q.Includes(a.Job.Queue) },
	}
}

// usersTasks finds the tasks that each user has once the stopping ones are gone and the claims are met.
type usersTasks struct {
	jobs map[schema.UserName][]*cluster.Job
	gone map[*cluster.Attempt]bool
}

// largest returns the most that one of a user's tasks in or below a queue takes on an axis.
func (u usersTasks) largest(user schema.UserName, q *cluster.Queue, axis vector.Axis) (most schema.Quantity) {
	for _, j := range u.jobs[user] {
		if !q.Includes(j.Queue) {
			continue
		}
		for _, r := range j.Reservations {
			if r.Kind == schema.Claim {
				most = max(most, r.Job.Class.Largest()[axis])
			}
		}
		for _, a := range j.Attempts {
			if !a.IsStopping && !u.gone[a] {
				most = max(most, a.Need[axis])
			}
		}
	}
	return most
}
