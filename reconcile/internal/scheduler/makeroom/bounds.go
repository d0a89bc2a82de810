package makeroom

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// boundsCache holds until the inventory or the capacity changes, or it is full.
type boundsCache struct {
	inventory, shares int
	// items counts what has been added.
	items  int
	bounds map[boundsKey]*bounds
}

type boundsKey struct {
	class  *cluster.Class
	terms  TermsKey
	scopes string
}

// bounds is the nodes on which some terms could make room for a task of a class, ordered by a
// lower bound on what that would cost.
type bounds struct {
	domains map[policy.Domain]*heap.Heap[*option]
	scopes  []schema.AttributeName
	seenAt  cluster.Revision
	// The bounds hold until validUntil, unless that is zero, and while the terms allow what they did.
	validUntil time.Time
	// allowed is nil for terms that allow everything.
	allowed map[victimKind]allowance
}

type victimKind struct {
	queue *cluster.Queue
	class cluster.Untagged
}

type allowance struct {
	example   *cluster.Job
	isAllowed bool
}

// boundsFor returns those of a job, up to date.
func (p *Planner) boundsFor(clock *policy.Clock, j *cluster.Job, terms Terms) *bounds {
	c := p.cluster
	if p.cache.inventory != c.Versions.Inventory || p.cache.shares != c.Versions.Shares || p.cache.items >= c.CacheItems() || p.cache.bounds == nil {
		p.cache = boundsCache{inventory: c.Versions.Inventory, shares: c.Versions.Shares, bounds: map[boundsKey]*bounds{}}
	}
	key, scopes := boundsKey{class: j.Class, terms: terms.Key()}, policy.GangScopes(c, j, vector.Later)
	if len(scopes) > 0 {
		key.scopes = fmt.Sprintf("%q", scopes)
	}
	known, nodes := p.cache.bounds[key], slices.Values(j.Partition.Nodes)
	if known != nil && known.areStillValid(clock.Now, terms) {
		nodes = c.ChangedSince(known.seenAt)
	} else {
		known = &bounds{domains: map[policy.Domain]*heap.Heap[*option]{}, scopes: scopes}
		if key.terms.Queue != nil {
			known.allowed = map[victimKind]allowance{}
		}
		p.cache.bounds[key] = known
		p.cache.items++
	}
	b := bounder{cache: &p.cache, known: known, job: j, terms: terms, lack: c.Axes.Zero()}
	for n := range nodes {
		b.add(n)
	}
	known.seenAt = c.Revision()
	known.validUntil = cluster.Sooner(known.validUntil, terms.ValidUntil())
	clock.Wake = cluster.Sooner(clock.Wake, known.validUntil)
	return known
}

// CachedItems counts what the planner's cache holds.
func (p *Planner) CachedItems() int { return p.cache.items }

func (b *bounds) areStillValid(now time.Time, terms Terms) bool {
	for _, was := range b.allowed {
		if terms.Allows(was.example, was.example.Class.Need()) != was.isAllowed {
			return false
		}
	}
	return b.validUntil.IsZero() || b.validUntil.After(now)
}

// lowestBound drops the bounds of nodes that have changed, and returns nil if none is left.
func lowestBound(options *heap.Heap[*option]) *option {
	for options.Len() > 0 {
		top := options.Top()
		if top.revision == top.node.Revision {
			return top
		}
		options.Remove(top)
	}
	return nil
}

// bounder adds nodes to some bounds.
type bounder struct {
	cache *boundsCache
	known *bounds
	job   *cluster.Job
	terms Terms
	// lack and ranked are buffers.
	lack   vector.Vector
	ranked []rankedNeed
}

type rankedNeed struct {
	rank Rank
	size float64
	need vector.Vector
}

func (b *bounder) add(n *cluster.Node) {
	if !policy.CouldUse(b.job.Class, n) {
		return
	}
	least, isPossible := b.bound(n)
	if !isPossible {
		return
	}
	domain := policy.DomainOf(b.job.Class, n, b.known.scopes)
	if b.known.domains[domain] == nil {
		b.known.domains[domain] = new(heap.Heap[*option])
	}
	b.known.domains[domain].Put(&option{node: n, revision: n.Revision, cost: least})
	b.cache.items++
}

// bound returns a lower bound on the cost of one task on a node, or false if no room can be made
// there. It only adds up amounts, and so rules most nodes out cheaply.
func (b *bounder) bound(n *cluster.Node) (least cost, isPossible bool) {
	class, lack, tree := b.job.Class, b.lack, b.job.Partition.Tree
	for axis, need := range class.Need() {
		lack[axis] = max(need-n.FreeLater.Total(axis), 0)
	}
	lack[vector.GPU] = max(lack[vector.GPU]-n.Unshared(&n.Loads[vector.Later]), 0)
	least = cost{last: noVictim, misses: class.AnswerOf(n).Misses}
	if slices.Max(lack) == 0 {
		return least, true
	}
	b.ranked = b.ranked[:0]
	for _, a := range n.Attempts {
		if a.IsStopping || !a.Need.Overlaps(lack) || !b.mightAllow(a) {
			continue
		}
		if rank, mayGo := b.terms.Rank(a); mayGo {
			b.ranked = append(b.ranked, rankedNeed{rank, tree.Share(a.Need), a.Need})
		}
	}
	slices.SortFunc(b.ranked, func(x, y rankedNeed) int {
		return cmp.Or(slices.Compare(x.rank[:], y.rank[:]), cmp.Compare(x.size, y.size))
	})
	lacking := tree.Share(lack)
	for index, next := range b.ranked {
		if index == 0 || next.rank != least.last { // The smallest task of the last rank must go, or a larger one.
			least.last = next.rank
			least.size = max(lacking, next.size)
		}
		lack.Add(next.need, -1)
		if slices.Max(lack) <= 0 {
			return least, true
		}
	}
	return least, false
}

// mightAllow errs towards yes for a task that was charged under another configuration.
func (b *bounder) mightAllow(a *cluster.Attempt) bool {
	if b.known.allowed == nil || !slices.Equal(a.Need, a.Settings.Class.Need()) {
		return true
	}
	kind := victimKind{a.Settings.Queue, a.Settings.Class.Untagged}
	was, isKnown := b.known.allowed[kind]
	if !isKnown {
		was = allowance{a.Job, b.terms.Allows(a.Job, a.Need)}
		b.known.allowed[kind] = was
		b.cache.items++
	}
	return was.isAllowed
}
