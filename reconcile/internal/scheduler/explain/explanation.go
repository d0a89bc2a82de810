package explain

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Explanation is all that stands between a waiting job and its next placement.
type Explanation struct {
	Reason schema.Reason
	// Role, in a job with unlike tasks, is the one that lacks room. Tasks, Charge and the nodes are then about that.
	Role schema.RoleName
	// Tasks is how many tasks the placement has, and Charge what each is charged.
	Tasks  int
	Charge schema.Amount
	// Limits lists each limit that bears on the job, nearest queue first.
	Limits []Limit
	// Nodes counts the cluster's nodes. Each is either ruled out, under the first cause that
	// applies to it, or has room for a task.
	Nodes, NodesWithRoom int
	RuledOut             []RuledOut
	// Place is the job's place, from 1, among the Waiting jobs of its queue.
	Place, Waiting int
	// Reserved lists the nodes on which room is kept for the job.
	Reserved []schema.NodeName
}

// Limit is one of a queue's limits on one resource.
type Limit struct {
	Queue             schema.QueueName
	Kind              policy.LimitKind
	Resource          schema.Resource
	Limit, Used, Need schema.Quantity
	// Soft marks a user_limit that the job's next placement may pass, by at most Margin.
	Soft   bool
	Margin schema.Quantity
}

// Binds reports whether the limit leaves less than is needed.
func (l Limit) Binds() bool { return l.Need-l.Margin > l.Limit-l.Used }

// Explain is Reason at length.
func (e *Explainer) Explain(id schema.JobID) (Explanation, bool) {
	reason, waits := e.Reason(id)
	if !waits {
		return Explanation{}, false
	}
	c := e.source.cluster
	j := c.Jobs[id]
	role := e.source.neediestRole(e.source.shownVariant(j))
	explanation := Explanation{Reason: reason, Role: role.Name(), Tasks: role.Class.Tasks, Charge: role.Class.Charge, Nodes: len(c.Nodes)}
	for _, variant := range j.Variants() {
		for _, limit := range limitsOf(c, variant) {
			if !slices.Contains(explanation.Limits, limit) {
				explanation.Limits = append(explanation.Limits, limit)
			}
		}
	}
	explanation.Place, explanation.Waiting = placeInQueue(c, j)
	explanation.RuledOut, explanation.NodesWithRoom = e.ruleOut(role)
	for _, n := range reservedNodes(j) {
		explanation.Reserved = append(explanation.Reserved, n.Name())
	}
	return explanation, true
}

func limitsOf(c *cluster.Cluster, j *cluster.Job) (limits []Limit) {
	claims := schema.Quantity(j.ClaimedTasks() / j.Class.Tasks)
	add := func(q *cluster.Queue, kind policy.LimitKind, use vector.Use, limit vector.Vector) {
		for axis, need := range j.Class.Total {
			if need == 0 || limit[axis] == vector.Unlimited {
				continue
			}
			found := Limit{Queue: q.Name, Kind: kind, Resource: c.Axes[axis], Limit: limit[axis], Need: need}
			if kind == policy.UserLimit && q.SoftUserLimit {
				found.Soft = true
				found.Margin = policy.SoftMargin(j.Class.Largest()[axis])
			}
			if use[vector.Now] != nil {
				found.Used = max(use[vector.Now][axis], use[vector.Later][axis]-need*claims)
			}
			limits = append(limits, found)
		}
	}
	for q := j.Queue; q != nil; q = q.Parent {
		if account := j.Partition.Accounts[q.Name]; account != nil {
			add(q, policy.PartitionLimit, account.Use, account.Limit)
		}
		if q.Total != nil {
			add(q, policy.TotalLimit, q.Use, q.Total)
		}
		if q.PerUser != nil {
			add(q, policy.UserLimit, q.Users[j.Spec.User], q.PerUser)
		}
	}
	return limits
}

// placeInQueue orders a queue's waiting jobs as they stand now. In a fair queue, the order changes with each start.
func placeInQueue(c *cluster.Cluster, j *cluster.Job) (place, waiting int) {
	turn := policy.TurnOf(j, policy.UserShare(j))
	for _, other := range c.Jobs {
		if other.Spec.Queue != j.Spec.Queue || other.Partition != j.Partition || other.WaitingTasks() == 0 || other.Deferred && other != j {
			continue
		}
		waiting++
		if policy.TurnOf(other, policy.UserShare(other)).Compare(turn) <= 0 {
			place++
		}
	}
	return place, waiting
}
