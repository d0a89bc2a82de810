// Package makeroom plans a job's next placement in room that running tasks would have to leave.
// An eviction stops those tasks, and a hold waits for them to end. Terms say which may go.
//
// It gives each task in turn the node on which the least must go, then removes more tasks if a
// limit demands it, and at last spares every one that the whole plan can do without. It works on
// the later moment's sums, in a trial. Nodes are tried in the order of a lower bound on their
// cost. It caches those bounds for a relaxed request, so that jobs which differ a little share them.
package makeroom

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Terms say which running tasks may go.
type Terms interface {
	// Rank says whether a running task may go at all, and how soon. A gang's tasks rank alike.
	Rank(a *cluster.Attempt) (rank Rank, mayGo bool)
	// Allows says whether so much of a job may go next, after what has gone already.
	// More going never makes it allow more. Of the job it reads only the queue, and it allows less of
	// the same resources if it allows more.
	Allows(j *cluster.Job, need vector.Vector) bool
	// Excess returns nil if the plan, with its own tasks counted, is within its limits. Else it
	// returns the test of whether a victim's going would help. Only those that IsGone count.
	// The test reads only the victim's queue, its user, and which resources it has.
	Excess(victims []*Victim) (helps func(*Victim) bool)
	// RemovesNeighbours says whether a task may go for a rule about neighbours, and not only for its room.
	RemovesNeighbours() bool
	// Key is equal for terms whose Rank and Allows say the same of every task.
	Key() TermsKey
	// Shares is what Allows depends on beyond that, if the key is ByShare.
	Shares() policy.ShareRight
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
	// ByShare marks terms whose Allows also depends on the claimant's size. GPUs tells most sizes apart.
	ByShare bool
	GPUs    schema.Quantity
	// RollsOver is the declared job whose runs are no victims.
	RollsOver schema.JobName
	// Minute and NotBefore are the times that a hold's ranks depend on.
	Minute, NotBefore time.Time
	// IsBehind changes those ranks, and Spared is a queue whose tasks a hold does not wait for.
	IsBehind bool
	Spared   *cluster.Queue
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
	// ByShare is that of its terms.
	ByShare bool
	domainCost
}

// Planner plans on one cluster, which it leaves as it was.
type Planner struct {
	cluster *cluster.Cluster
	cache   cache
}

// NewPlanner returns a planner that has cached nothing.
func NewPlanner(c *cluster.Cluster) *Planner { return &Planner{cluster: c} }

// Plan returns the cheapest plan in any domain, or nil. It stays clear of the binding holds.
func (p *Planner) Plan(clock *policy.Clock, j *cluster.Job, terms Terms, binding Binding) *Plan {
	var searches []*search
	defer func() {
		for _, s := range searches {
			p.noteWaste(s)
		}
	}()
	for role := range j.Roles() {
		s := p.cachedSearch(clock, role, terms)
		searches = append(searches, s)
		if !s.known.hasDomainFor(role.Class.Tasks) {
			return nil
		}
	}
	holds := holdSet{}
	holds.add(p.cluster.Reservations(j.Partition, schema.Hold), binding)
	return p.cheapest(clock, j, searches, holds)
}

// PlanOn is Plan on a few nodes, each listed once. It looks at no other, unless it must free a limit.
func (p *Planner) PlanOn(nodes []*cluster.Node, clock *policy.Clock, j *cluster.Job, terms Terms, binding Binding) *Plan {
	p.dropOutdated()
	var searches []*search
	for role := range j.Roles() {
		s := p.newSearch(role, terms)
		s.level = byClass
		s.read(newBounds(role.Class, s, p.cache.kinds))
		s.known.update(slices.Values(nodes), terms)
		s.known.markSeen(p.cluster, clock, terms)
		searches = append(searches, s)
	}
	holds := holdSet{}
	for _, n := range nodes {
		holds.add(n.Holds, binding)
	}
	return p.cheapest(clock, j, searches, holds)
}

// cheapest takes a search for each role, and returns the plan of the first order of the roles that has one.
func (p *Planner) cheapest(clock *policy.Clock, j *cluster.Job, searches []*search, binding holdSet) *Plan {
	terms := searches[0].terms
	d := &proposal{
		cluster: p.cluster, job: j, terms: terms, binding: binding,
		trial:      p.cluster.NewTrial(cluster.LoadsAndQueues, vector.OnlyLater),
		allVictims: func() *victimIndex { return p.victimsIn(j.Partition, clock, terms) },
		onNode:     map[*cluster.Node][]*Victim{},
		victims:    map[victimKey]*Victim{},
	}
	for _, s := range searches {
		s.binding = binding
		d.parts = append(d.parts, &part{proposal: d, role: s.role, search: s})
	}
	if j.Class.HasRoles() && !d.surveyRoles() {
		return nil
	}
	for _, order := range policy.RoleOrders(j.Class) {
		if found := d.cheapestIn(order); found != nil {
			return found
		}
	}
	return nil
}

// cheapestIn tries the domains of the first role until none that is left could do better.
func (d *proposal) cheapestIn(order []int) (best *Plan) {
	s := d.parts[order[0]].search
	for _, least := range s.domains() {
		if best != nil && compareDomainCosts(best.domainCost, least) < 0 {
			break
		}
		if !s.hasSlots(least.domain, s.slotsOn) {
			continue
		}
		if found := d.planIn(least.domain, order); found != nil && (best == nil || compareDomainCosts(found.domainCost, best.domainCost) < 0) {
			best = found
		}
	}
	return best
}
