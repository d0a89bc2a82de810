package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// ranking is the nodes that have room for a task of a class, the best first.
type ranking struct {
	rankingKey
	// example is one of the classes that share the ranking.
	example    *cluster.Class
	candidates candidateHeap
	// seenAt is the revision up to which it has followed the nodes.
	builtAt, seenAt cluster.Revision
	// work is about what building it anew would cost.
	work int
	// parked holds the nodes that are ruled out for as long as no node of some cell changes.
	// Those in parkedForOwner are so only for owner. scopes are those of the cells.
	parked, parkedForOwner map[cell][]candidate
	owner                  owner
	scopes                 []schema.AttributeName
}

// owner has no job for those that have no task yet, which are all alike.
type owner struct {
	class *cluster.Class
	job   *cluster.Job
}

type rankingKey struct {
	class cluster.Untagged
	area
	// gathersByTag says that a rule about a tag is met by the job's own tasks, for want of others.
	gathersByTag bool
}

// area is the nodes of a cell and a span, and if hasOneModel is set only those with that GPU model.
type area struct {
	cell
	hasOneModel bool
	model       string
	span
}

// span is the nodes that some windows leave a job. With a queue, it is only those on which a reservation for that is under way.
type span struct {
	barred calendar.Barred
	inside schema.QueueName
}

func (s *span) includes(n *cluster.Node) bool {
	return n.Bookings.Closing(s.barred) == nil && (s.inside == "" || n.Bookings.Welcome(s.inside))
}

func (a *area) has(n *cluster.Node) bool {
	return (a.scope == "" || n.Attributes[a.scope] == a.value) && (!a.hasOneModel || n.Attributes[schema.GPUModelAttribute] == a.model) && a.includes(n)
}

// candidate is a node as it was at one revision.
type candidate struct {
	node     *cluster.Node
	revision cluster.Revision
	misses   int
	cost     packing.Cost
	mustPull bool
	// group, if not nil, makes it stand for all of that group's members from node on.
	group *group
}

func (c *candidate) before(other *candidate) bool {
	if c.misses != other.misses {
		return c.misses < other.misses
	}
	if order := c.cost.Compare(&other.cost); order != 0 {
		return order < 0
	}
	if c.mustPull != other.mustPull {
		return other.mustPull
	}
	return cluster.CompareNodes(c.node, other.node) < 0
}

func (c *candidate) isStale() bool { return c.group == nil && c.revision != c.node.Revision }

// ranking returns one that is up to date.
func (f *Finder) ranking(class *cluster.Class, key rankingKey) *ranking {
	r, revision := f.cache.rankings[key], f.cluster.Revision()
	if r == nil || int(revision-r.seenAt) > r.work || !f.isCaching() {
		return f.newRanking(class, key)
	}
	for n := range f.cluster.ChangedSince(r.seenAt) {
		for _, scope := range r.scopes {
			r.unpark(r.parked, cellOf(n, scope))
			r.unpark(r.parkedForOwner, cellOf(n, scope))
		}
		f.consider(r, n)
	}
	r.seenAt = revision
	return r
}

func (f *Finder) newRanking(class *cluster.Class, key rankingKey) *ranking {
	revision := f.cluster.Revision()
	r := &ranking{rankingKey: key, example: class, builtAt: revision, seenAt: revision}
	f.cache.rankings[key] = r
	f.cache.items++
	switch {
	case !f.isCaching():
		f.considerAll(r, class.Partition.Nodes)
	case key.scope != "":
		f.considerAll(r, f.nodesIn(key.cell))
	default:
		f.considerGroups(r, f.groups.in(f.cluster, class.Partition))
		f.considerImageHolders(r)
	}
	return r
}

func (f *Finder) considerAll(r *ranking, nodes []*cluster.Node) {
	for _, n := range nodes {
		f.consider(r, n)
	}
	r.work += len(nodes)
}

func (f *Finder) considerGroups(r *ranking, groups []listedGroup) {
	need := r.example.Need()
	for _, g := range groups {
		if !g.MayFit(need) || !g.members[0].Free.Fits(need) || !r.has(g.members[0]) {
			continue
		}
		if first := r.nextMember(g.group, 0); first >= 0 {
			f.add(r, candidate{node: g.members[first], cost: f.cost(r.example, g.members[0]), mustPull: r.example.Image != 0, group: g.group})
		}
	}
	r.work += len(groups)
}

// considerImageHolders adds the nodes that have the class's image, for which their groups do not stand.
func (f *Finder) considerImageHolders(r *ranking) {
	if r.example.Image == 0 {
		return
	}
	for _, n := range r.example.Partition.Nodes {
		if r.hasImageOn(n) {
			f.consider(r, n)
		}
	}
	r.work += len(r.example.Partition.Nodes)
}

func (r *ranking) hasImageOn(n *cluster.Node) bool {
	return r.example.Image != 0 && !r.example.MustPullOn(n)
}

func (f *Finder) consider(r *ranking, n *cluster.Node) {
	if hasRoom(r.example, n) && r.has(n) {
		f.add(r, r.single(n, f.cost(r.example, n)))
	}
}

func (r *ranking) single(n *cluster.Node, cost packing.Cost) candidate {
	return candidate{node: n, revision: n.Revision, misses: r.example.AnswerOf(n).Misses, cost: cost, mustPull: r.example.MustPullOn(n)}
}

func (f *Finder) add(r *ranking, c candidate) {
	r.candidates.push(c)
	r.work++
	f.cache.items++
}

// nextMember passes over the nodes that have the image or have changed since the ranking was built, which
// are candidates of their own. It returns -1 if there is none.
func (r *ranking) nextMember(g *group, from int) int {
	for index := from; index < len(g.members); index++ {
		if n := g.members[index]; n.Revision <= r.builtAt && !r.hasImageOn(n) && policy.IsEligible(r.example, n) {
			return index
		}
		r.work++
	}
	return -1
}

// first returns the best node, whose candidate is then at the top of the heap, or nil.
func (f *Finder) first(r *ranking) *cluster.Node {
	for len(r.candidates) > 0 {
		if top := &r.candidates[0]; top.group == nil && !top.isStale() {
			return top.node
		}
		if top := r.candidates.pop(); top.group != nil {
			f.splitOff(r, top)
		}
	}
	return nil
}

// splitOff makes the next member of a group a candidate of its own, and puts back the rest.
func (f *Finder) splitOff(r *ranking, c candidate) {
	members := c.group.members
	from, _ := slices.BinarySearchFunc(members, c.node, cluster.CompareNodes)
	index := r.nextMember(c.group, from)
	if index < 0 {
		return
	}
	f.add(r, r.single(members[index], c.cost))
	if index+1 < len(members) {
		c.node = members[index+1]
		r.candidates.push(c)
	}
}

// parkFirst moves the first candidate to one of the ranking's two maps.
func (r *ranking) parkFirst(in *map[cell][]candidate, scope schema.AttributeName) {
	if !slices.Contains(r.scopes, scope) {
		r.scopes = append(r.scopes, scope)
	}
	if *in == nil {
		*in = map[cell][]candidate{}
	}
	c := r.candidates.pop()
	at := cellOf(c.node, scope)
	(*in)[at] = append((*in)[at], c)
}

func (r *ranking) unpark(from map[cell][]candidate, changed cell) {
	for _, c := range from[changed] {
		if !c.isStale() {
			r.candidates.push(c)
		}
	}
	delete(from, changed)
}

// passTo puts back the nodes that were ruled out only for another owner.
func (r *ranking) passTo(next owner) {
	if r.owner == next {
		return
	}
	for at := range r.parkedForOwner {
		r.unpark(r.parkedForOwner, at)
	}
	r.owner = next
	r.parkedForOwner = nil
}
