package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
)

// search is one call of Find.
type search struct {
	*Finder
	job *cluster.Job
	// role is the one whose tasks it is placing, and stranded is for the Result.
	role     cluster.Role
	stranded int
	held     HeldLoad
	span     span
	// It passes over the nodes that the job avoids more than is tolerated, and those with a veto.
	avoidance              policy.Avoidance
	tolerated              policy.Reluctance
	hasAvoided, hasMetVeto bool
	hasMetHold             bool
	// aside holds the candidates that only this search has ruled out, until it restores them.
	aside []setAside
}

type setAside struct {
	from      *ranking
	candidate candidate
}

// task is the one task that a search is looking for a spot for.
type task struct {
	request *machine.Request
	area    area
	// gang is set for a gang's first task, which chooses the domain.
	gang *gangSearch
}

// run returns a spot for each task, or nil.
func (s *search) run() []cluster.Spot {
	defer s.restore()
	if s.job.Class.HasRoles() {
		return s.findForRoles()
	}
	s.role = s.job.Role(0)
	if s.job.Class.Tasks > 1 {
		return s.findForGang(s.role, nil)
	}
	if best, isFound := s.bestSpot(&task{request: &s.job.Class.Request}); isFound {
		return []cluster.Spot{best}
	}
	return nil
}

func (s *search) setFirstAside(r *ranking) {
	s.aside = append(s.aside, setAside{r, r.candidates.pop()})
}

func (s *search) restore() {
	for _, item := range s.aside {
		item.from.candidates.push(item.candidate)
	}
	s.aside = s.aside[:0]
}

// bestSpot looks only where the neighbours are that a rule demands, if those are in few cells.
func (s *search) bestSpot(t *task) (best cluster.Spot, isFound bool) {
	role := s.role
	key := rankingKey{class: role.Class.Untagged(), area: t.area, gathersByTag: s.gathersByTag()}
	key.span = s.span
	scope, values := s.cluster.Census.Anchors(role.Neighbour)
	var first candidate
	for _, value := range values {
		key.cell = cell{scope, value}
		r := s.ranking(role.Class, key)
		if grant := s.bestIn(r, t); grant != nil && (!isFound || r.candidates[0].before(&first)) {
			first = r.candidates[0]
			best, isFound = cluster.Spot{Node: first.node, Grant: grant, Role: role.Index}, true
		}
	}
	return best, isFound
}

func (s *search) gathersByTag() bool {
	return slices.ContainsFunc(s.role.Class.Rules, func(rule neighbours.Rule) bool {
		return rule.CountsAnyJob() && policy.Gathers(s.cluster, s.role, &rule, policy.BothMoments...)
	})
}

// bestIn takes each node that will not do out of a ranking, for as long as the reason holds.
// It returns the grant on the node that is then first, or nil if none is left.
func (s *search) bestIn(r *ranking, t *task) *machine.Grant {
	j, class := s.job, s.role.Class
	plain := &class.Request
	if j.Neighbour != nil && s.cluster.Census.HasTasks(j.Neighbour) {
		r.passTo(owner{class, j})
	} else {
		r.passTo(owner{class: class})
	}
	for n := s.first(r); n != nil; n = s.first(r) {
		if s.passesOver(n) {
			s.setFirstAside(r)
			continue
		}
		grant := n.Choose(plain, n.Busy, &n.Free, n.Node.BusyPorts)
		if grant == nil {
			r.candidates.pop()
			continue
		}
		if t.gang != nil && s.dropForDomain(r, n, t.gang) {
			continue
		}
		if s.dropForNeighbours(r, n) {
			continue
		}
		if t.request != plain {
			grant = n.Choose(t.request, n.Busy, &n.Free, n.Node.BusyPorts)
		}
		if grant != nil && len(n.Holds) > 0 {
			s.hasMetHold = true
			grant = GrantBesideHolds(n, t.request, s.held)
		}
		if grant != nil {
			return grant
		}
		s.setFirstAside(r)
	}
	return nil
}

// passesOver reports whether a veto, or failures on a node, keep the job off it in this run.
func (s *search) passesOver(n *cluster.Node) bool {
	switch {
	case s.avoidance.VetoOn(n) != policy.Veto{}:
		s.hasMetVeto = true
	case s.avoidance.Of(n) > s.tolerated:
		s.hasAvoided = true
	default:
		return false
	}
	return true
}

// dropForNeighbours takes a ranking's first node out if a rule about neighbours objects to it, and reports whether it did.
func (s *search) dropForNeighbours(r *ranking, n *cluster.Node) bool {
	objection, objects := policy.Objection(s.cluster, s.role, n, policy.BothMoments...)
	switch rule := objection.Rule; {
	case !objects:
	case !objection.Crowded && (r.gathersByTag || policy.Gathers(s.cluster, s.role, rule, policy.BothMoments...)):
		s.setFirstAside(r) // This also depends on the tasks in other cells.
	case rule.CountsAnyJob() && rule.Role == 0 && objection.Of == s.job.ID:
		r.parkFirst(&r.parked, rule.Scope)
	default:
		r.parkFirst(&r.parkedForOwner, rule.Scope)
	}
	return objects
}

// GrantBesideHolds returns room for a task on a node that leaves its claims and the binding holds alone, or nil.
func GrantBesideHolds(n *cluster.Node, request *machine.Request, held HeldLoad) *machine.Grant {
	load, room := held(n), &n.Free
	if load == nil {
		load = n.Busy
	} else {
		load.Widen(n.Busy)
		room = new(n.Room(load))
	}
	if !room.Fits(request.Need) {
		return nil
	}
	return n.Choose(request, load, room, n.Node.BusyPorts)
}
