package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// part places the tasks of one role in a proposal.
type part struct {
	*proposal
	role   cluster.Role
	search *search
	// domain is the one that is being tried. domains, which is set only with several roles, is all that have enough slots.
	domain  *domain
	domains []*domain
}

// surveyRoles reports whether each role has a domain with enough slots. It must come before a trial.
func (d *proposal) surveyRoles() bool {
	d.scopes = policy.JobScopes(d.cluster, d.job, vector.Later)
	for _, p := range d.parts {
		for _, least := range p.search.domains() {
			if p.search.hasSlots(least.domain, p.search.slotsOn) {
				p.domains = append(p.domains, least.domain)
			}
		}
		if p.domains == nil {
			return false
		}
	}
	return true
}

// placeInCheapest places a role that is not the first, in the domain where the least more must go.
func (d *part) placeInCheapest() bool {
	first := d.placed[0].Node
	near := slices.DeleteFunc(slices.Clone(d.domains), func(where *domain) bool {
		n := where.bounds[0].node
		return slices.ContainsFunc(d.scopes, func(scope schema.AttributeName) bool { return n.Attributes[scope] != first.Attributes[scope] })
	})
	if len(near) == 1 {
		return d.placeIn(near[0])
	}
	var costs []domainCost
	for _, where := range near {
		if found, fits := d.costIn(where); fits {
			costs = append(costs, domainCost{where, found})
		}
	}
	return costs != nil && d.placeIn(slices.MinFunc(costs, compareDomainCosts).domain)
}

// costIn returns what placeIn would add to the plan, which it leaves as it is.
func (d *part) costIn(where *domain) (added cost, fits bool) {
	chosen, placed := len(d.chosen), len(d.placed)
	fits = d.placeIn(where)
	added = d.costOf(d.chosen[chosen:])
	for _, task := range d.placed[placed:] {
		added.misses += d.role.Class.AnswerOf(task.Node).Misses
		d.trial.Remove(task)
	}
	d.putBack(d.chosen[chosen:]...)
	d.chosen, d.placed = d.chosen[:chosen], d.placed[:placed]
	return added, fits
}

// placeIn gives each task in turn the node of a domain where the least must go.
func (d *part) placeIn(where *domain) bool {
	d.domain = where
	nodes := candidates{part: d, unread: where.bounds, options: map[*cluster.Node]*option{}}
	// The bounds know nothing of what earlier roles have done.
	for _, task := range d.placed {
		nodes.followChange(task.Node)
	}
	nodes.followVictims(d.chosen)
	for left := d.role.Class.Tasks; ; {
		next := nodes.cheapest()
		if next == nil {
			return false
		}
		victims := next.victims
		for _, v := range victims {
			d.choose(v)
		}
		d.placed = append(d.placed, d.place(next.node))
		left--
		if left == 0 {
			return true
		}
		nodes.followVictims(victims) // A gang that goes makes its other nodes cheaper.
	}
}

// mayUse reports whether a node is in the domain, and could take a task.
func (d *part) mayUse(n *cluster.Node) bool {
	known := d.search.known.byNode[n]
	return known != nil && known.domain == d.domain && policy.CouldUse(d.role.Class, n)
}

// place adds a task to the trial, on a node that takes it.
func (d *part) place(n *cluster.Node) *cluster.Occupant {
	load, room := d.view(n)
	task := d.job.At(cluster.Spot{Node: n, Grant: n.Choose(&d.role.Class.Request, load, &room, n.ForeignPorts()), Role: d.role.Index})
	d.trial.Add(task)
	return task
}

// fitsOn reports whether one more task fits on a node under the plan so far.
func (d *part) fitsOn(n *cluster.Node) bool {
	request := &d.role.Class.Request
	load, room := d.view(n)
	return room.Fits(request.Need) && (request.IsPlain() || n.Choose(request, load, &room, n.ForeignPorts()) != nil) &&
		policy.Admits(d.cluster, d.role, n, vector.Later)
}

// hasRoomOn is fitsOn as far as that does not depend on other nodes.
func (d *part) hasRoomOn(n *cluster.Node) bool {
	if _, room := d.view(n); !room.Fits(d.role.Class.Need()) {
		return false
	}
	objection, objects := policy.Crowding(d.cluster, d.role, n, vector.Later)
	return !objects || objection.Rule.Scope != schema.NameAttribute
}
