package makeroom

import (
	"cmp"
	"iter"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// bounds is the nodes on which some terms could make room for a task of a class.
type bounds struct {
	freshness
	class   *cluster.Class
	barred  calendar.Barred
	scopes  []schema.AttributeName
	allowed *allowances
	// shares are those of the terms that allowed was last checked for.
	shares  policy.ShareRight
	byNode  map[*cluster.Node]*bound
	domains map[policy.Domain]*domain
	// leastFreed and largest count the nodes by those fields of their bounds.
	leastFreed map[needKey]tally
	largest    map[schema.Quantity]int
}

type tally struct {
	need  vector.Vector
	nodes int
}

// domain is the bounds on the nodes of one policy.Domain, the lowest first, and their sums.
type domain struct {
	name   policy.Domain
	bounds []*bound
	slots  slots
	free   vector.Vector
}

func compareBounds(a, b *bound) int {
	if order := a.cost.compare(&b.cost); order != 0 {
		return order
	}
	if order := slices.Compare(a.fullness[:], b.fullness[:]); order != 0 {
		return order
	}
	return cmp.Compare(a.node.Name(), b.node.Name())
}

func newBounds(class *cluster.Class, s *search, running *kinds) *bounds {
	return &bounds{
		class: class, barred: s.barred, scopes: s.scopes, allowed: &allowances{kinds: running},
		byNode: map[*cluster.Node]*bound{}, domains: map[policy.Domain]*domain{},
		leastFreed: map[needKey]tally{}, largest: map[schema.Quantity]int{},
	}
}

func (b *bounds) items() int { return len(b.byNode) + len(b.allowed.asked) }

// update works out the bounds of some nodes anew.
func (b *bounds) update(nodes iter.Seq[*cluster.Node], terms Terms) {
	isFirst := len(b.byNode) == 0
	bounder := bounder{class: b.class, barred: b.barred, terms: terms, allowed: b.allowed}
	for n := range nodes {
		old, next := b.byNode[n], bounder.bound(n)
		if old != nil && next != nil && compareBounds(old, next) == 0 {
			b.overwrite(old, next)
			continue
		}
		if old != nil {
			old.domain.bounds = sorted.Remove(old.domain.bounds, old, compareBounds)
			b.count(old, -1)
			delete(b.byNode, n)
		}
		if next == nil {
			continue
		}
		next.domain = b.domainOf(n)
		if isFirst {
			next.domain.bounds = append(next.domain.bounds, next)
		} else {
			next.domain.bounds = sorted.Insert(next.domain.bounds, next, compareBounds)
		}
		b.count(next, 1)
		b.byNode[n] = next
	}
	if isFirst {
		for _, d := range b.domains {
			slices.SortFunc(d.bounds, compareBounds)
		}
	}
}

// overwrite replaces a bound by one that has the same place in the order.
func (b *bounds) overwrite(old, next *bound) {
	b.count(old, -1)
	next.domain = old.domain
	*old = *next
	b.count(old, 1)
}

func (b *bounds) domainOf(n *cluster.Node) *domain {
	name := policy.DomainOf(b.class, n, b.scopes)
	if b.domains[name] == nil {
		b.domains[name] = &domain{name: name, free: make(vector.Vector, len(b.class.Need()))}
	}
	return b.domains[name]
}

// count adds a bound to the sums so many times.
func (b *bounds) count(known *bound, times int) {
	d := known.domain
	d.slots.free += times * known.slots.free
	d.slots.most += times * known.slots.most
	d.free.Add(known.free, times)
	if known.leastFreed == nil {
		return
	}
	b.largest[known.largest] += times
	if b.largest[known.largest] == 0 {
		delete(b.largest, known.largest)
	}
	key := withinFifth.key(known.leastFreed)
	counted, isKnown := b.leastFreed[key]
	if !isKnown {
		counted.need = withinFifth.rounded(known.leastFreed)
	}
	counted.nodes += times
	b.leastFreed[key] = counted
	if counted.nodes == 0 {
		delete(b.leastFreed, key)
	}
}

// hasDomainFor reports whether some domain may have slots for so many tasks.
func (b *bounds) hasDomainFor(tasks int) bool {
	for _, d := range b.domains {
		if d.slots.most >= tasks {
			return true
		}
	}
	return false
}

// lack returns the least that must be freed in the domain for a placement.
func (d *domain) lack(class *cluster.Class) vector.Vector { return lackOf(class.Total, d.free) }

func lackOf(need, free vector.Vector) vector.Vector {
	lack := make(vector.Vector, len(need))
	for axis := range lack {
		lack[axis] = max(need[axis]-free[axis], 0)
	}
	return lack
}
