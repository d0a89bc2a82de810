package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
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
	// Cohorts holds every job that has a waiting task. Those with a common request come first,
	// and follow each other, which is the order in which an Explainer is quickest.
	Cohorts []*Cohort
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
}

// QueueReading is one queue. It counts its own jobs, and not those of the queues below.
type QueueReading struct {
	Name, Parent             schema.QueueName
	State                    schema.QueueState
	IsLeaf                   bool
	RunningJobs, PendingJobs int
	// PendingSince is when the longest wait of a pending job began, or zero.
	PendingSince time.Time
}

// HasWork reports whether Schedule would do anything.
func (s *Scheduler) HasWork(now time.Time) bool {
	at, pending := s.NextTimer()
	return !s.settled || pending && !at.After(now)
}

// Capacities returns the Capacity of each PartitionReading, by its Name.
func (s *Scheduler) Capacities() map[schema.PoolName]schema.Amount {
	capacities := make(map[schema.PoolName]schema.Amount, len(s.partitions))
	for _, p := range s.partitions {
		capacities[p.name] = s.axes.Amount(p.capacity, 0)
	}
	return capacities
}

// Read takes a reading. It looks once at each node and each live job.
func (s *Scheduler) Read() Reading {
	s.resolveShares()
	reading := Reading{Resources: s.axes, Nodes: make([]NodeReading, 0, len(s.nodes))}
	demands := demands{}
	reading.Queues, reading.Cohorts = s.readJobs(demands)
	for _, p := range s.partitions {
		whole := PartitionReading{Name: p.name, Capacity: slices.Clone(p.capacity), Balance: newBalance(len(s.axes))}
		for _, n := range p.nodes {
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
type demands map[*branch]Balance

// of returns a balance that counts nowhere for a job whose queue has no part in the partition.
func (d demands) of(b *branch, axes int) Balance {
	balance, known := d[b]
	if !known {
		balance = newBalance(axes)
		d[b] = balance
	}
	return balance
}

func readNode(n *node, demands demands) NodeReading {
	one := NodeReading{
		Machine: n.Machine, State: n.state(), TakesWork: n.takesWork(), Tasks: len(n.attempts), Partition: n.partition.name,
		Balance: newBalance(len(n.Offered)), Devices: make([]schema.Quantity, len(n.Node.Devices)),
	}
	for position := range one.Devices {
		one.Devices[position] = n.loads[vector.Now].Device(position)
	}
	for _, a := range n.attempts {
		one.Allocated.Add(a.need, 1)
	}
	if one.TakesWork {
		for axis, offered := range n.Offered {
			one.Available[axis] = max(offered-one.Allocated[axis], 0)
		}
	}
	// Where the free room does not cover them all, claims come first, and then older jobs.
	for _, unordered := range [][]*reservation{n.claims, n.holds} {
		reservations := slices.Clone(unordered)
		slices.SortFunc(reservations, func(a, b *reservation) int { return compareIDs(a.job, b.job) })
		for _, r := range reservations {
			for _, place := range r.places {
				if place.node == n {
					one.keep(place.need, demands.of(place.branch(), len(n.Offered)))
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

func (whole *PartitionReading) readShares(p *partition, demands demands) {
	balances := make(map[*branch]Balance, len(p.branches))
	for account, b := range p.branches {
		balance := newBalance(len(whole.Capacity))
		balances[b] = balance
		if account == p.tree.Root {
			whole.Waiting = balance.Waiting
			continue
		}
		copy(balance.Allocated, account.Use[vector.Now])
		copy(balance.Available, whole.Available)
		for above := account; above != nil; above = above.Parent {
			for axis, limit := range above.Limit {
				left := limit - max(above.Use[vector.Now][axis], above.Use[vector.Later][axis])
				balance.Available[axis] = min(balance.Available[axis], max(left, 0))
			}
		}
		whole.Shares = append(whole.Shares, ShareReading{account.Name, slices.Clone(account.Guarantee), slices.Clone(account.Limit), balance})
	}
	for _, leaf := range p.branches {
		own, hasDemand := demands[leaf]
		for b := leaf; hasDemand && b != nil; b = b.parent {
			balances[b].Waiting.AddCapped(own.Waiting)
			balances[b].Held.Add(own.Held, 1)
		}
	}
}
