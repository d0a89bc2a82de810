package report

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/meter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Reading is the cluster in numbers. It is cheap to take, and another goroutine may use it.
// Its lists are in no order, except where a field says so.
type Reading struct {
	// Resources names the axes of every vector.
	Resources  vector.Axes
	Nodes      []NodeReading
	Partitions []PartitionReading
	Queues     []QueueReading
	// Windows are ordered by their starts.
	Windows []WindowStatus
	// Cohorts holds every job that has a waiting task. Those with a common request come first,
	// and follow each other, which is the order in which an Explainer is quickest.
	Cohorts []*explain.Cohort
}

// Balance says where some room has gone.
type Balance struct {
	// Allocated is what tasks hold, and Waiting what waiting tasks ask for.
	Allocated, Waiting vector.Vector
	// Held is free, but kept for a claim or a hold. Available is free for any task.
	Held, Available vector.Vector
}

// NodeReading is one node. The tasks that wait for it are those with a claim or a hold on it.
type NodeReading struct {
	Machine   *machine.Machine
	State     schema.NodeState
	TakesWork bool
	Tasks     int
	Partition schema.PoolName
	Balance
	// Devices holds the thousandths taken of each of the machine's devices.
	Devices []schema.Quantity
}

// PartitionReading is one partition, or the shared capacity if Name is empty.
type PartitionReading struct {
	Name     schema.PoolName
	Capacity vector.Vector
	Balance
	// Shares has each queue that is admitted here.
	Shares []ShareReading
}

// ShareReading is a queue's part of one partition. It includes the queues below.
type ShareReading struct {
	Queue schema.QueueName
	// Limit is vector.Unlimited where there is none.
	Guarantee, Limit vector.Vector
	Balance
	// PastUse is as in Share.
	PastUse *float64
}

// QueueReading is one queue. It counts its own jobs, and not those of the queues below.
type QueueReading struct {
	Name, Parent             schema.QueueName
	State                    schema.QueueState
	IsLeaf                   bool
	RunningJobs, PendingJobs int
	// IdleJobs are those of the running ones that are flagged for idle GPUs.
	IdleJobs int
	// PendingSince is when the longest wait of a pending job began, or zero.
	PendingSince time.Time
	// Allowance is nil if the queue has none.
	Allowance *meter.Balance
}

// Read takes a reading. It looks once at each node and each live job.
func Read(c *cluster.Cluster) Reading {
	c.ResolveShares()
	reading := Reading{Resources: c.Axes, Nodes: make([]NodeReading, 0, len(c.Nodes)), Windows: Windows(c)}
	demands := demands{}
	reading.Queues, reading.Cohorts = readJobs(c, demands)
	for _, p := range c.Partitions {
		whole := PartitionReading{Name: p.Name, Capacity: slices.Clone(p.Capacity), Balance: newBalance(len(c.Axes))}
		for _, n := range p.Nodes {
			one := readNode(n, demands)
			whole.Allocated.Add(one.Allocated, 1)
			whole.Held.Add(one.Held, 1)
			whole.Available.Add(one.Available, 1)
			reading.Nodes = append(reading.Nodes, one)
		}
		whole.readShares(p, demands)
		reading.Partitions = append(reading.Partitions, whole)
	}
	return reading
}

func newBalance(axes int) Balance {
	all := make(vector.Vector, 4*axes)
	return Balance{all[:axes], all[axes : 2*axes], all[2*axes : 3*axes], all[3*axes:]}
}

// demands holds the Waiting and Held of each leaf's own jobs.
type demands map[*cluster.Account]Balance

// of returns a balance that counts nowhere for a job whose queue has no part in the partition.
func (d demands) of(account *cluster.Account, axes int) Balance {
	balance, known := d[account]
	if !known {
		balance = newBalance(axes)
		d[account] = balance
	}
	return balance
}

func readNode(n *cluster.Node, demands demands) NodeReading {
	one := NodeReading{
		Machine: n.Machine, State: stateOf(n), TakesWork: n.TakesWork(), Tasks: len(n.Attempts), Partition: n.Partition.Name,
		Balance: newBalance(len(n.Offered)), Devices: make([]schema.Quantity, len(n.Node.Devices)),
	}
	for position := range one.Devices {
		one.Devices[position] = n.Loads[vector.Now].Device(position)
	}
	for _, a := range n.Attempts {
		one.Allocated.Add(a.Need, 1)
	}
	if one.TakesWork {
		for axis, offered := range n.Offered {
			one.Available[axis] = max(offered-one.Allocated[axis], 0)
		}
	}
	// Where the free room does not cover them all, claims come first, and then older jobs.
	for _, unordered := range [][]*cluster.Reservation{n.Claims, n.Holds} {
		reservations := slices.Clone(unordered)
		slices.SortFunc(reservations, func(a, b *cluster.Reservation) int { return cluster.CompareIDs(a.Job, b.Job) })
		for _, r := range reservations {
			for _, task := range r.Tasks {
				if task.Node == n {
					one.keep(task.Need, demands.of(task.Account(), len(n.Offered)))
				}
			}
		}
	}
	return one
}

// keep sets aside as much of a waiting task's need as is available.
func (b Balance) keep(need vector.Vector, queue Balance) {
	b.Waiting.Add(need, 1)
	for axis, quantity := range need {
		kept := min(quantity, b.Available[axis])
		b.Available[axis] -= kept
		b.Held[axis] += kept
		queue.Held[axis] += kept
	}
}

func (whole *PartitionReading) readShares(p *cluster.Partition, demands demands) {
	balances := map[*shares.Account]Balance{p.Tree.Root: whole.Balance}
	for _, account := range p.Accounts {
		balance := newBalance(len(whole.Capacity))
		balances[account.Account] = balance
		copy(balance.Allocated, account.Use[vector.Now])
		copy(balance.Available, whole.Available)
		for above := account.Account; above != nil; above = above.Parent {
			for axis, limit := range above.Limit {
				left := limit - max(above.Use[vector.Now][axis], above.Use[vector.Later][axis])
				balance.Available[axis] = min(balance.Available[axis], max(left, 0))
			}
		}
		whole.Shares = append(whole.Shares, ShareReading{account.Name, slices.Clone(account.Guarantee), slices.Clone(account.Limit), balance, pastUseOf(p, account.Account)})
	}
	for _, leaf := range p.Accounts {
		own, hasDemand := demands[leaf]
		for above := leaf.Account; hasDemand && above != nil; above = above.Parent {
			balances[above].Waiting.AddCapped(own.Waiting)
			if above != p.Tree.Root { // The nodes have told the partition what is held.
				balances[above].Held.Add(own.Held, 1)
			}
		}
	}
}
