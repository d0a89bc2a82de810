package makeroom

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
)

// cache holds until the inventory or the capacity changes, or it is full.
type cache struct {
	inventory, shares int
	// items counts what has been added.
	items  int
	bounds map[boundsKey]*bounds
	// waste counts the looks at nodes that bounds with this key would have saved.
	waste   map[boundsKey]int
	victims map[victimsKey]*victimIndex
	kinds   *kinds
}

// level says how closely some bounds follow a request. Those for a smaller request with fewer
// conditions are lower bounds for it too, so many classes can share them. A class moves to a finer
// level once the coarser one has cost it as many needless looks as building that takes.
type level int

const (
	// byShape goes by GPUs, devices and pool.
	byShape level = iota
	// byMagnitude adds the conditions on nodes, and roughly the CPU and memory.
	byMagnitude
	byClass
)

func (l level) precision() precision { return [...]precision{anyAmount, withinFifth, exactly}[l] }

// relax returns a stand-in that asks no more of a node than a class does.
func (l level) relax(c *cluster.Cluster, class *cluster.Class) *cluster.Class {
	relaxed := &cluster.Class{
		Partition: class.Partition, Filter: class.Filter, Tasks: class.Tasks, IsRole: class.IsRole,
		Request: machine.Request{Need: l.precision().rounded(class.Need()), Packing: c.Spec.Cluster.Packing},
	}
	if l == byShape {
		relaxed.Filter = filter.Requiring(class.Filter.Key.Pool, nil)
	}
	return relaxed
}

type boundsKey struct {
	partition *cluster.Partition
	need      needKey
	filter    filter.Key
	isGang    bool
	scopes    string
	barred    calendar.Barred
	terms     TermsKey
}

func (l level) key(s *search) boundsKey {
	class, scopes := s.class, s.scopes
	key := boundsKey{partition: class.Partition, need: l.precision().key(class.Need()), filter: class.Filter.Key, isGang: class.IsInGang(), barred: s.barred, terms: s.terms.Key()}
	if l == byShape {
		key.filter = filter.Key{Pool: class.Filter.Key.Pool}
	}
	if len(scopes) > 0 {
		key.scopes = fmt.Sprintf("%q", scopes)
	}
	return key
}

// CachedItems counts what the planner's cache holds.
func (p *Planner) CachedItems() int { return p.cache.items }

func (p *Planner) dropOutdated() {
	c := p.cluster
	if p.cache.inventory != c.Versions.Inventory || p.cache.shares != c.Versions.Shares || p.cache.items >= c.CacheItems() || p.cache.bounds == nil {
		p.cache = cache{
			inventory: c.Versions.Inventory, shares: c.Versions.Shares,
			bounds: map[boundsKey]*bounds{}, waste: map[boundsKey]int{}, victims: map[victimsKey]*victimIndex{}, kinds: newKinds(),
		}
	}
}

// levelFor returns the finest level that a search has shown to be worth its cost.
func (p *Planner) levelFor(s *search) level {
	if p.cluster.CacheLimit == cluster.NoCaches {
		return byClass
	}
	l := byClass
	for l > byShape && p.cache.waste[l.key(s)] < len(s.class.Partition.Nodes) {
		l--
	}
	return l
}

// noteWaste ends a search.
func (p *Planner) noteWaste(s *search) {
	if s.waste == 0 || s.level == byClass {
		return
	}
	key := (s.level + 1).key(s)
	if p.cache.waste[key] == 0 {
		p.cache.items++
	}
	p.cache.waste[key] += s.waste
}

// boundsAt returns those of one level for a search, up to date.
func (p *Planner) boundsAt(l level, clock *policy.Clock, s *search) *bounds {
	c, key := p.cluster, l.key(s)
	known := p.cache.bounds[key]
	if known == nil || known.hasExpired(clock.Now) {
		known = newBounds(l.relax(c, s.class), s, p.cache.kinds)
		p.cache.bounds[key] = known
		p.cache.items++
	}
	before := known.items()
	if known.seenAt != c.Revision() || !slices.Equal(known.shares, s.terms.Shares()) {
		known.update(slices.Values(known.allowed.review(s.terms, s.class.Partition.Nodes)), s.terms)
	}
	known.shares = s.terms.Shares()
	known.update(known.unseenNodes(c, s.class.Partition), s.terms)
	known.markSeen(c, clock, s.terms)
	p.cache.items += known.items() - before
	return known
}

// freshness is how far something that is worked out from the nodes and some terms is up to date.
type freshness struct {
	// seenAt is 0 until it is built.
	seenAt cluster.Revision
	// validUntil is when another task may go, or zero.
	validUntil time.Time
}

func (f *freshness) hasExpired(now time.Time) bool {
	return !f.validUntil.IsZero() && !f.validUntil.After(now)
}

func (f *freshness) unseenNodes(c *cluster.Cluster, p *cluster.Partition) iter.Seq[*cluster.Node] {
	if f.seenAt == 0 {
		return slices.Values(p.Nodes)
	}
	return c.ChangedSince(f.seenAt)
}

// markSeen also asks for a pass when another task may go.
func (f *freshness) markSeen(c *cluster.Cluster, clock *policy.Clock, terms Terms) {
	f.seenAt = c.Revision()
	f.validUntil = cluster.Sooner(f.validUntil, terms.ValidUntil())
	clock.Wake = cluster.Sooner(clock.Wake, f.validUntil)
}
