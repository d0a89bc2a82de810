package policy

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/failures"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// MayShun is false if failures keep a job off no node. If it is true, which nodes those are can change
// with the time, and with the tasks on other nodes.
func MayShun(c *cluster.Cluster, j *cluster.Job) bool { return c.Failures.MayDistrust(j.Spec.User) }

// hindrance is a node's standing with a job's user. One on probation is no hindrance until it has a task on trial.
func hindrance(j *cluster.Job, n *cluster.Node) failures.Standing {
	standing := n.Failures.StandingWith(j.Spec.User)
	if standing == failures.OnProbation && !hasTaskOnTrial(n, j.Spec.User) {
		return failures.Trusted
	}
	return standing
}

// hasTaskOnTrial reports whether a user has a claim on a node, or a task there that will end their streak if it lasts.
func hasTaskOnTrial(n *cluster.Node, user schema.UserName) bool {
	since := n.Failures.Of(user).First.Add(-failures.ProvingTime)
	isOnTrial := func(a *cluster.Attempt) bool { return a.Job.Spec.User == user && a.Record().PlacedAt.After(since) }
	isTheirs := func(claim *cluster.Reservation) bool { return claim.Job.Spec.User == user }
	return slices.ContainsFunc(n.Attempts, isOnTrial) || slices.ContainsFunc(n.Claims, isTheirs)
}

// waitsForBetterNodes is false for a service, which loses nothing by failing and must return as soon
// as it can. It is also false for a gang with roles or with rules about its own tasks,
// which fitsBetterNodes does not heed.
func waitsForBetterNodes(j *cluster.Job) bool {
	class := j.Class
	tiesGang := func(rule neighbours.Rule) bool { return class.Tasks > 1 && rule.CountsOwn(class.Tags) }
	return !j.IsService && !class.HasRoles() && !slices.ContainsFunc(class.Rules, tiesGang)
}

// fitsBetterNodes reports whether a job's next placement would fit on the nodes that hinder it less, if they were empty.
func fitsBetterNodes(j *cluster.Job, than failures.Standing) bool {
	class, noLoad, fitting := j.Base.Class, new(machine.Load), map[Domain]int{}
	for _, n := range class.Partition.Nodes {
		if !n.FreeIdle.Fits(class.Need()) || BarsOn(class, n, Lasting) != 0 || hindrance(j, n) >= than {
			continue
		}
		domain := DomainOf(class, n, nil)
		fitting[domain] += n.Count(&class.Request, noLoad, &n.FreeIdle, nil, class.Tasks)
		if fitting[domain] >= class.Tasks {
			return true
		}
	}
	return false
}

// Reluctance says how strongly a job avoids a node. It goes there only if none that it avoids less has room.
type Reluctance int

// The degrees of reluctance.
const (
	Willing Reluctance = iota
	// Wary is for a node on which the task has failed before, or that is not trusted by its user.
	Wary
	// Averse is for the node on which it failed last, and those that could not start it.
	Averse
)

// Avoidance is what the past says about the nodes for a job's next placement. It is good for one search.
type Avoidance struct {
	job      *cluster.Job
	failedOn []schema.NodeName
	faulty   map[schema.NodeName]bool
	// shuns caches the answer for the nodes of each standing.
	shuns [failures.Suspect + 1]struct{ isKnown, answer bool }
}

// AvoidanceOf looks only at the tasks of the job's next placement.
func AvoidanceOf(j *cluster.Job) Avoidance {
	if len(j.Requeued) == 0 {
		return Avoidance{job: j}
	}
	tasks := j.TogetherWith(j.Requeued[0])
	return Avoidance{job: j, failedOn: tasks[0].FailedOn, faulty: FaultyNodes(tasks)}
}

// shunsNode reports whether failures on a node keep the job off it, even if no other node has room.
// No job is kept off the best nodes that it fits.
func (a *Avoidance) shunsNode(n *cluster.Node) bool {
	standing := hindrance(a.job, n)
	if standing == failures.Trusted {
		return false
	}
	cached := &a.shuns[standing]
	if !cached.isKnown {
		cached.isKnown = true
		cached.answer = waitsForBetterNodes(a.job) && fitsBetterNodes(a.job, standing)
	}
	return cached.answer
}

// shunCause says why a job shuns a node.
func shunCause(j *cluster.Job, n *cluster.Node) string {
	user := words.User(j.Spec.User)
	switch n.Failures.StandingWith(j.Spec.User) {
	case failures.Suspect:
		return "several users' tasks fail at once there, and work elsewhere"
	case failures.OnProbation:
		return fmt.Sprintf("tasks of user %s have failed at once there, and one is trying again", user)
	default:
		return fmt.Sprintf("tasks of user %s fail at once there", user)
	}
}

// Of returns the reluctance to go to a node.
func (a *Avoidance) Of(n *cluster.Node) Reluctance {
	position := slices.Index(a.failedOn, n.Name())
	switch {
	case a.faulty[n.Name()] || position >= 0 && position == len(a.failedOn)-1:
		return Averse
	case position >= 0 || n.Failures.StandingWith(a.job.Spec.User) != failures.Trusted:
		return Wary
	default:
		return Willing
	}
}

// FaultyNodes returns the nodes that are on record as unable to start one of some tasks, or nil if
// the tasks have got further since.
func FaultyNodes(tasks []schema.Task) map[schema.NodeName]bool {
	if tasks[0].Misplacements == 0 {
		return nil
	}
	nodes := map[schema.NodeName]bool{}
	note := func(record *schema.Attempt) {
		if record.Exit != nil && record.Exit.Kind == schema.ExitMisplaced {
			nodes[record.Node] = true
		}
	}
	for index := range tasks {
		task := &tasks[index]
		note(&task.Attempt)
		for earlier := range task.Earlier {
			note(&task.Earlier[earlier])
		}
	}
	return nodes
}
