package scheduler

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/schema"
)

// ranking is the nodes that have room for a shape's task, the best first: by the prefer
// conditions met, then by packing, then by name.
type ranking struct {
	rankingKey
	queue shortlist
	// builtAt and seenAt are by the cache's clock, and work is what building it anew would cost.
	builtAt, seenAt, work int
	// barred holds the nodes that are ruled out for as long as no node of some cell changes.
	// Those in barredOwn are so only for owner.
	barred, barredOwn map[cell][]candidate
	owner             owner
	scopes            []schema.AttributeName
}

// owner has no job for those that have no task yet, which are all alike.
type owner struct {
	shape *shape
	job   *job
}

type rankingKey struct {
	shape *shape
	area
	// gathering says that a rule about a tag is met by the job's own tasks, for want of others.
	gathering bool
}

// area is the nodes of a cell, and if oneModel is set only those with that GPU model.
type area struct {
	cell
	oneModel bool
	model    string
}

func (a *area) has(n *node) bool {
	return (a.scope == "" || n.Attributes[a.scope] == a.value) && (!a.oneModel || n.Attributes[schema.GPUModelAttribute] == a.model)
}

// candidate is a node as it was at changedAt.
type candidate struct {
	node      *node
	changedAt int
	misses    int
	cost      packing.Cost
	// class, if not nil, makes it stand for all of that class's members from node on.
	class *class
}

func (c *candidate) before(other *candidate) bool {
	if c.misses != other.misses {
		return c.misses < other.misses
	}
	if order := c.cost.Compare(&other.cost); order != 0 {
		return order < 0
	}
	return compareNodes(c.node, other.node) < 0
}

func (c candidate) isStale() bool { return c.class == nil && c.changedAt != c.node.changedAt }

// ranking returns one that is up to date.
func (s *Scheduler) ranking(p *partition, key rankingKey) *ranking {
	r := s.cache.rankings[key]
	if r == nil || s.cache.clock-r.seenAt > r.work {
		return s.newRanking(p, key)
	}
	changed := s.cache.changedSince(r.seenAt)
	r.seenAt = s.cache.clock
	for n := range changed {
		for _, scope := range r.scopes {
			r.lift(r.barred, n.cell(scope))
			r.lift(r.barredOwn, n.cell(scope))
		}
		s.consider(r, p, n)
	}
	return r
}

func (s *Scheduler) newRanking(p *partition, key rankingKey) *ranking {
	r := &ranking{rankingKey: key, builtAt: s.cache.clock, seenAt: s.cache.clock}
	put(&s.cache.rankings, key, r)
	if s.spend(); key.scope != "" {
		nodes := s.nodesIn(key.cell)
		for _, n := range nodes {
			s.consider(r, p, n)
		}
		r.work += len(nodes)
		return r
	}
	for _, c := range p.classes.list() {
		if need := key.shape.request.Need; !c.MayHold(need) || !c.members[0].room.Holds(need) || !key.has(c.members[0]) {
			continue
		}
		if first := r.nextMember(c.class, 0); first >= 0 {
			s.add(r, candidate{node: c.members[first], cost: s.cost(c.members[0], key.shape), class: c.class})
		}
	}
	r.work += len(p.classes.all)
	return r
}

func (s *Scheduler) consider(r *ranking, p *partition, n *node) {
	if sh := r.shape; n.room.Holds(sh.request.Need) && n.takesWork() && n.partition == p && r.has(n) && sh.filter.admits(n) {
		s.add(r, r.single(n, s.cost(n, sh)))
	}
}

func (r *ranking) single(n *node, cost packing.Cost) candidate {
	return candidate{node: n, changedAt: n.changedAt, misses: r.shape.filter.misses(n), cost: cost}
}

func (s *Scheduler) add(r *ranking, c candidate) {
	r.queue.push(c)
	r.work++
	s.spend()
}

// nextMember passes over the nodes that have joined a class since the ranking was built, which
// are candidates of their own. It returns -1 if there is none.
func (r *ranking) nextMember(c *class, from int) int {
	for index := from; index < len(c.members); index++ {
		if n := c.members[index]; n.changedAt <= r.builtAt && r.shape.filter.admits(n) {
			return index
		}
		r.work++
	}
	return -1
}

// top returns the best node, whose candidate is then first in the queue, or nil.
func (s *Scheduler) top(r *ranking) *node {
	for len(r.queue) > 0 {
		if c := &r.queue[0]; c.class == nil && !c.isStale() {
			return c.node
		}
		c := r.queue.pop()
		if c.class == nil {
			continue
		}
		from, _ := slices.BinarySearchFunc(c.class.members, c.node, compareNodes)
		if index := r.nextMember(c.class, from); index >= 0 {
			s.add(r, r.single(c.class.members[index], c.cost))
			if index+1 < len(c.class.members) {
				c.node = c.class.members[index+1]
				r.queue.push(c)
			}
		}
	}
	return nil
}

// barTop moves the first candidate from the queue to one of the ranking's two maps.
func (r *ranking) barTop(in *map[cell][]candidate, scope schema.AttributeName) {
	c := r.queue.pop()
	if !slices.Contains(r.scopes, scope) {
		r.scopes = append(r.scopes, scope)
	}
	put(in, c.node.cell(scope), append((*in)[c.node.cell(scope)], c))
}

func (r *ranking) lift(from map[cell][]candidate, changed cell) {
	for _, c := range from[changed] {
		if !c.isStale() {
			r.queue.push(c)
		}
	}
	delete(from, changed)
}

// passTo lifts the bars that held only for another owner.
func (r *ranking) passTo(next owner) {
	if r.owner != next {
		for barred := range r.barredOwn {
			r.lift(r.barredOwn, barred)
		}
		r.owner, r.barredOwn = next, nil
	}
}
