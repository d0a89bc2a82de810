package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/meter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// QueueStatus is a queue under the live configuration. It includes the queues below.
type QueueStatus struct {
	Name, Parent schema.QueueName
	State        schema.QueueState
	Shared       Share
	Partitions   map[schema.PoolName]Share
	// PendingJobs counts the live jobs that have no task on a node.
	RunningJobs, PendingJobs int
	// TotalLimit and Allowance are nil if the queue has none.
	TotalLimit schema.Amount
	Allowance  *meter.Balance
}

// Share is a queue's part of one partition, with percentages resolved.
type Share struct {
	Guarantee, Limit, Used, Pending schema.Amount
	// Overdrawn lists the resources of which it and its siblings are promised more than there is for them.
	Overdrawn []schema.Resource
	// PastUse is the part of the capacity, from 0 to 1, that it has had of late. It is nil without fair_share.
	PastUse *float64
}

// Queues returns every queue's status: each before its children, and siblings by name.
func Queues(c *cluster.Cluster) []QueueStatus {
	c.ResolveShares()
	jobs, pending := backlog(c)
	var statuses []QueueStatus
	var visit func(queues []*cluster.Queue)
	visit = func(queues []*cluster.Queue) {
		for _, q := range queues {
			status := QueueStatus{
				Name: q.Name, Parent: q.Queue.Parent, State: q.State, RunningJobs: jobs[q].running, PendingJobs: jobs[q].pending,
				Partitions: make(map[schema.PoolName]Share), Allowance: allowanceOf(c, q),
			}
			if q.Total != nil {
				status.TotalLimit = c.Axes.Amount(q.Total, vector.Unlimited)
			}
			for _, p := range c.Partitions {
				if account := p.Tree.Account(q.Name); account != nil {
					status.Partitions[p.Name] = Share{
						Guarantee: c.Axes.Amount(account.Guarantee, 0), Limit: c.Axes.Amount(account.Limit, vector.Unlimited),
						Used: c.Axes.Amount(account.Use[vector.Now], 0), Pending: c.Axes.Amount(pending[account], 0), Overdrawn: account.Overdrawn,
						PastUse: pastUseOf(p, account),
					}
				}
			}
			status.Shared = status.Partitions[""]
			delete(status.Partitions, "")
			statuses = append(statuses, status)
			visit(q.Children)
		}
	}
	all := slices.SortedFunc(maps.Values(c.Queues), func(a, b *cluster.Queue) int { return cmp.Compare(a.Name, b.Name) })
	visit(slices.DeleteFunc(all, func(q *cluster.Queue) bool { return q.Parent != nil }))
	return statuses
}

func pastUseOf(p *cluster.Partition, account *shares.Account) *float64 {
	if !p.Tree.Remembers {
		return nil
	}
	return new(account.PastShare())
}

func allowanceOf(c *cluster.Cluster, q *cluster.Queue) *meter.Balance {
	if q.Allowance == nil {
		return nil
	}
	return new(c.AllowanceOf(q))
}

type jobCounts struct{ running, pending int }

// backlog counts the jobs of each queue, and what each account's waiting tasks ask for.
func backlog(c *cluster.Cluster) (map[*cluster.Queue]jobCounts, map[*shares.Account]vector.Vector) {
	jobs, needs := make(map[*cluster.Queue]jobCounts), make(map[*shares.Account]vector.Vector)
	for _, j := range c.Jobs {
		running := min(len(j.Attempts), 1)
		for q := j.Queue; q != nil; q = q.Parent {
			jobs[q] = jobCounts{jobs[q].running + running, jobs[q].pending + 1 - running}
		}
		if j.Account == nil {
			continue
		}
		need, times := j.WaitingClass().NeedOf(j.WaitingTasks())
		for account := j.Account.Account; account != nil; account = account.Parent {
			if needs[account] == nil {
				needs[account] = c.Axes.Zero()
			}
			needs[account].AddCapped(need.Scaled(times))
		}
	}
	return jobs, needs
}
