// Package place finds nodes on which a job's next placement can start now.
//
// The best node misses the fewest of the job's preferences, then packs best, then has the job's
// image, then has the first name. To avoid a look at every node, a Finder keeps a ranking of the nodes that have room for
// each request class, and looks again only at the nodes that have changed. No result depends on
// what it has cached.
package place

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/memo"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// Finder searches one cluster. A search leaves the cluster as it was.
type Finder struct {
	cluster *cluster.Cluster
	cache   cache
	groups  groupIndex
	// sites is indexed by the nodes' slots.
	sites   []cachedSite
	misfits memo.Map[*cluster.Class, Misfit]
	indexes memo.Map[*cluster.Partition, *surveyIndex]
}

// cache holds until the inventory or the mix changes, or it is full.
type cache struct {
	inventory, mix int
	// items counts what has been added.
	items    int
	rankings map[rankingKey]*ranking
	// failedAt holds the classes that had no place at some revision, whatever the holds.
	failedAt map[failure]cluster.Revision
	cells    map[schema.AttributeName]map[string][]*cluster.Node
}

type failure struct {
	class *cluster.Class
	span
}

type cachedSite struct {
	packing.Site
	revision cluster.Revision
	mix      int
}

// HeldLoad returns what a node will carry once the holds that a job must leave alone are met, or
// nil if no hold there binds it. The caller may change the result.
type HeldLoad func(*cluster.Node) *machine.Load

// Result is what a search has found.
type Result struct {
	// Spots has one for each task, or is nil.
	Spots []cluster.Spot
	// HasMetHold says that a node with room had a hold, so that a failure tells nothing about other jobs.
	HasMetHold bool
	// Stranded is, after a failure, the index of a role that had no room beside those that were placed before it.
	Stranded int
}

// NewFinder returns a finder that has cached nothing.
func NewFinder(c *cluster.Cluster) *Finder { return &Finder{cluster: c} }

// Find searches for room. It goes to a node that the job avoids only if no other will do.
// Room that is reserved for the job's queue comes first, since no one else could use that.
func (f *Finder) Find(j *cluster.Job, held HeldLoad) Result {
	f.dropOutdated()
	if f.cluster.Calendar.IsInside(j.Spec.Queue) {
		if found := f.findIn(span{j.Barred(), j.Spec.Queue}, j, held); found.Spots != nil {
			return found
		}
	}
	return f.findIn(span{barred: j.Barred()}, j, held)
}

func (f *Finder) findIn(where span, j *cluster.Job, held HeldLoad) Result {
	key := failure{j.Class, where}
	if f.stillFails(key) {
		return Result{}
	}
	s := search{Finder: f, job: j, held: held, span: where, avoidance: policy.AvoidanceOf(j)}
	spots := s.run()
	for spots == nil && s.hasAvoided {
		s.hasAvoided = false
		s.tolerated++
		spots = s.run()
	}
	// Roles are placed one after another, so even a node that fills up may lead them to a place.
	if spots == nil && !s.hasMetHold && !s.hasMetVeto && j.Neighbour == nil && !j.Class.HasRoles() && f.isCaching() {
		f.cache.failedAt[key] = f.cluster.Revision()
		f.cache.items++
	}
	return Result{spots, s.hasMetHold, s.stranded}
}

func (f *Finder) isCaching() bool { return f.cluster.CacheLimit != cluster.NoCaches }

func (f *Finder) dropOutdated() {
	versions := f.cluster.Versions
	isOutdated := f.cache.inventory != versions.Inventory || f.cache.mix != versions.Mix
	if f.cache.rankings == nil || isOutdated || f.cache.items > f.cluster.CacheItems() {
		f.cache = cache{
			inventory: versions.Inventory, mix: versions.Mix,
			rankings: map[rankingKey]*ranking{},
			failedAt: map[failure]cluster.Revision{},
			cells:    map[schema.AttributeName]map[string][]*cluster.Node{},
		}
	}
}

// stillFails reports whether a class had no place, and no node that has changed since has room for a task.
func (f *Finder) stillFails(key failure) bool {
	failedAt, hasFailed := f.cache.failedAt[key]
	if !hasFailed {
		return false
	}
	if failedAt == f.cluster.Revision() {
		return true
	}
	for n := range f.cluster.ChangedSince(failedAt) {
		if hasRoom(key.class, n) && key.includes(n) {
			delete(f.cache.failedAt, key)
			return false
		}
	}
	f.cache.failedAt[key] = f.cluster.Revision()
	return true
}

// hasRoom goes by amounts alone.
func hasRoom(class *cluster.Class, n *cluster.Node) bool {
	return n.Free.Fits(class.Need()) && policy.IsEligible(class, n)
}

// cost says how well a task packs on a node that has room for it.
func (f *Finder) cost(class *cluster.Class, n *cluster.Node) packing.Cost {
	c := f.cluster
	if missing := n.Slot() + 1 - len(f.sites); missing > 0 {
		f.sites = append(f.sites, make([]cachedSite, missing)...)
	}
	site := &f.sites[n.Slot()]
	if site.revision != n.Revision || site.mix != c.Versions.Mix || !f.isCaching() {
		*site = cachedSite{c.Mix.Site(n.Machine, n.MixFilters, n.Free), n.Revision, c.Versions.Mix}
	}
	return c.Mix.Cost(&class.Request, &site.Site)
}

// cell is the nodes that have one value of an attribute. The zero cell is all nodes.
type cell struct {
	scope schema.AttributeName
	value string
}

func cellOf(n *cluster.Node, scope schema.AttributeName) cell {
	return cell{scope, n.Attributes[scope]}
}

// nodesIn returns the nodes of a cell that has a scope, in no order.
func (f *Finder) nodesIn(wanted cell) []*cluster.Node {
	byValue := f.cache.cells[wanted.scope]
	if byValue == nil {
		byValue = map[string][]*cluster.Node{}
		for _, n := range f.cluster.Nodes {
			value := n.Attributes[wanted.scope]
			byValue[value] = append(byValue[value], n)
		}
		f.cache.cells[wanted.scope] = byValue
	}
	return byValue[wanted.value]
}
