package scheduler

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// domain is a set of nodes within which a whole gang must fit: those with one GPU model, and
// one value of each scope that keeps its tasks together.
type domain string

// togetherIn returns the scope of each rule that keeps a gang's tasks together.
func (s *Scheduler) togetherIn(j *job, moments ...vector.Moment) (scopes []schema.AttributeName) {
	for index := range j.shape.rules {
		if rule := &j.shape.rules[index]; j.shape.tasks > 1 && s.gathers(j, rule, moments...) {
			scopes = append(scopes, rule.Scope)
		}
	}
	return scopes
}

func (sh *shape) domainOf(n *node, scopes []schema.AttributeName) domain {
	values := sh.gpuModelOf(n)
	for _, scope := range scopes {
		values += "\x00" + n.Attributes[scope]
	}
	return domain(values)
}

// gangSearch is what a search has learnt of a gang's domains.
type gangSearch struct {
	scopes []schema.AttributeName
	roomy  map[area]bool
	failed map[domain]bool
}

// findForGang takes the domain of the best node among those domains that the whole gang fits in.
func (f *search) findForGang() []spot {
	sh := f.job.shape
	gang := &gangSearch{scopes: f.togetherIn(f.job, bothMoments...), roomy: map[area]bool{}, failed: map[domain]bool{}}
	for {
		first, found := f.bestSpot(&wish{request: sh.requestOf(0), gang: gang})
		if !found {
			return nil
		}
		f.restore()
		if spots := f.fill(first); spots != nil {
			return spots
		}
		f.restore()
		gang.failed[sh.domainOf(first.node, gang.scopes)] = true
	}
}

// likeGPUs returns the nodes whose GPUs go with those of a node.
func (sh *shape) likeGPUs(n *node) area {
	return area{oneModel: sh.request.Need[vector.GPU] > 0, model: sh.gpuModelOf(n)}
}

// refusesDomain takes a ranking's first node out if the gang cannot fit in its domain.
func (f *search) refusesDomain(r *ranking, n *node, gang *gangSearch) bool {
	around := r.shape.likeGPUs(n)
	if len(gang.scopes) > 0 {
		around.cell = n.cell(gang.scopes[0])
	}
	roomy, known := gang.roomy[around]
	if !known {
		roomy = f.hasRoomIn(around)
		gang.roomy[around] = roomy
	}
	switch {
	case !roomy && around.scope != "" && !r.gathering:
		r.barTop(&r.barred, around.scope)
	case !roomy || gang.failed[r.shape.domainOf(n, gang.scopes)]:
		f.setTopAside(r)
	default:
		return false
	}
	return true
}

// hasRoomIn goes by amounts alone.
func (f *search) hasRoomIn(around area) bool {
	sh, p, count := f.job.shape, f.job.partition, 0
	suffice := func(nodes []*node) bool {
		for _, n := range nodes {
			if n.takesWork() && n.partition == p && around.has(n) && sh.filter.admits(n) {
				if count += n.room.Count(sh.request.Need, sh.tasks); count >= sh.tasks {
					return true
				}
			}
		}
		return false
	}
	if around.scope != "" {
		return suffice(f.nodesIn(around.cell))
	}
	for _, c := range p.classes.list() {
		if c.MayHold(sh.request.Need) && around.has(c.members[0]) && suffice(c.members) {
			return true
		}
	}
	return false
}

// fill finds spots for the rest of a gang. Its rules about neighbours keep them in the first one's cells.
func (f *search) fill(first spot) []spot {
	sh, spots := f.job.shape, []spot{first}
	rest := &wish{request: &sh.request, area: sh.likeGPUs(first.node)}
	try := func(where spot, times vector.Times) {
		f.occupy(f.job.at(where), times)
		f.measure(where.node)
	}
	for len(spots) < sh.tasks {
		last := spots[len(spots)-1]
		try(last, vector.Always)
		defer try(last, vector.Always.Undone())
		next, found := f.bestSpot(rest)
		if !found {
			return nil
		}
		spots = append(spots, next)
	}
	return spots
}
