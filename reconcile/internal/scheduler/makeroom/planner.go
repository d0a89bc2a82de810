// Package makeroom plans a job's next placement in room that running tasks would have to leave.
// An eviction stops those tasks, and a hold waits for them to end. Terms say which may go.
//
// It gives each task in turn the node on which the least must go, then removes more tasks if a
// limit demands it, and at last spares every one that the whole plan can do without. It works on
// the later moment's sums, in a trial. Nodes are tried in the order of a lower bound on their
// cost, which it caches.
package makeroom

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Terms say which running tasks may go.
type Terms interface {
	// Rank says whether a running task may go at all, and how soon. A gang's tasks rank alike.
	Rank(a *cluster.Attempt) (rank Rank, mayGo bool)
	// Allows says whether so much of a job may go next, after what has gone already.
	// More going never makes it allow more.
	Allows(j *cluster.Job, need vector.Vector) bool
	// Excess returns nil if the plan, with its own tasks counted, is within its limits. Else it
	// returns the test of whether a victim's going would help. Only those that IsGone count.
	Excess(victims []*Victim) (helps func(*Victim) bool)
	// RemovesNeighbours says whether a task may go for a rule about neighbours, and not only for its room.
	RemovesNeighbours() bool
	// Key is equal for terms whose Rank and Allows say the same of every task.
	Key() TermsKey
	// ValidUntil is the first time at which a task may go that Rank has refused, or zero.
	ValidUntil() time.Time
}

// TermsKey is all that some terms depend on, besides the cluster.
type TermsKey struct {
	// Queue is the claimant's. It is nil for the terms of a hold, whose Allows is always true.
	Queue       *cluster.Queue
	Priority    int
	Right       policy.Right
	PushesBelow bool
	// Minute and NotBefore are the times that a hold's ranks depend on.
	Minute, NotBefore time.Time
}

// Binding reports whether a plan must stay clear of a hold.
type Binding func(*cluster.Reservation) bool

// Rank is lower for a task that goes sooner.
type Rank [3]int64

// Victim is running tasks that can only go together: one task, or a gang.
type Victim struct {
	Job      *cluster.Job
	Attempts []*cluster.Attempt
	Need     vector.Vector
	Rank     Rank
	IsGone   bool
	// task is 0 for a gang.
	task int
}

func compareVictims(a, b *Victim) int {
	return cmp.Or(slices.Compare(a.Rank[:], b.Rank[:]), cmp.Compare(b.Attempts[0].JobID, a.Attempts[0].JobID), cmp.Compare(b.task, a.task))
}

// Plan is a placement, and what must go for it.
type Plan struct {
	Spots   []cluster.Spot
	Victims []*Victim
	cost    cost
}

// Planner plans on one cluster, which it leaves as it was.
type Planner struct {
	cluster *cluster.Cluster
	cache   boundsCache
}

// NewPlanner returns a planner that has cached nothing.
func NewPlanner(c *cluster.Cluster) *Planner { return &Planner{cluster: c} }

// Plan returns the cheapest plan in any domain, or nil. It stays clear of the binding holds.
func (p *Planner) Plan(clock *policy.Clock, j *cluster.Job, terms Terms, binding Binding) *Plan {
	return p.cheapest(p.boundsFor(clock, j, terms), j, terms, binding)
}

// PlanOn is Plan on a few nodes, each listed once. It caches nothing.
func (p *Planner) PlanOn(nodes []*cluster.Node, clock *policy.Clock, j *cluster.Job, terms Terms, binding Binding) *Plan {
	known := &bounds{domains: map[policy.Domain]*heap.Heap[*option]{}, scopes: policy.GangScopes(p.cluster, j, vector.Later)}
	b := bounder{cache: new(boundsCache), known: known, job: j, terms: terms, lack: p.cluster.Axes.Zero()}
	for _, n := range nodes {
		b.add(n)
	}
	clock.Wake = cluster.Sooner(clock.Wake, terms.ValidUntil())
	return p.cheapest(known, j, terms, binding)
}

func (p *Planner) cheapest(known *bounds, j *cluster.Job, terms Terms, binding Binding) *Plan {
	d := &draft{
		cluster: p.cluster, job: j, terms: terms, binding: p.holdsThat(binding, j.Partition),
		trial:   p.cluster.NewTrial(cluster.LoadsAndQueues, vector.OnlyLater),
		onNode:  map[*cluster.Node][]*Victim{},
		victims: map[victimKey]*Victim{},
	}
	var best *Plan
	for _, domain := range slices.Sorted(maps.Keys(known.domains)) {
		if found := d.planIn(known, domain); found != nil && (best == nil || found.cost.compare(&best.cost) < 0) {
			best = found
		}
	}
	return best
}

// holdsThat asks about each hold beforehand, since the answer may depend on sums that a trial changes.
func (p *Planner) holdsThat(binding Binding, partition *cluster.Partition) map[*cluster.Reservation]bool {
	holds := p.cluster.Reservations(partition, schema.Hold)
	binds := make(map[*cluster.Reservation]bool, len(holds))
	for _, hold := range holds {
		binds[hold] = binding(hold)
	}
	return binds
}
