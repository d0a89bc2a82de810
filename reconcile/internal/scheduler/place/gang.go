package place

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// gangSearch is what a search has learnt of a gang's domains.
type gangSearch struct {
	scopes  []schema.AttributeName
	hasRoom map[area]bool
	failed  map[policy.Domain]bool
	// others is set for the role that is placed first.
	others *otherRoles
}

// findForGang takes the domain of the best node among those domains that the whole gang fits in.
// It places one role, and then the others beside it, if it is given any.
func (s *search) findForGang(role cluster.Role, others *otherRoles) []cluster.Spot {
	class := role.Class
	gang := &gangSearch{scopes: policy.GangScopes(s.cluster, role, policy.BothMoments...), hasRoom: map[area]bool{}, failed: map[policy.Domain]bool{}, others: others}
	for {
		s.role = role
		first, isFound := s.bestSpot(&task{request: class.RequestOf(0), gang: gang})
		if !isFound {
			return nil
		}
		s.restore()
		spots := s.fill(first)
		s.restore()
		if spots != nil && others != nil {
			spots = s.placeBeside(spots, others)
		}
		if spots != nil {
			return spots
		}
		gang.failed[policy.DomainOf(class, first.Node, gang.scopes)] = true
	}
}

// likeGPUs returns the nodes whose GPUs go with those of a node.
func likeGPUs(class *cluster.Class, n *cluster.Node) area {
	return area{hasOneModel: class.Need()[vector.GPU] > 0, model: policy.GPUModelFor(class, n)}
}

// dropForDomain takes a ranking's first node out if the gang cannot fit in its domain, and reports whether it did.
func (s *search) dropForDomain(r *ranking, n *cluster.Node, gang *gangSearch) bool {
	class := s.role.Class
	around := likeGPUs(class, n)
	if len(gang.scopes) > 0 {
		around.cell = cellOf(n, gang.scopes[0])
	}
	hasRoom, isKnown := gang.hasRoom[around]
	if !isKnown {
		hasRoom = s.hasRoomIn(class, around)
		gang.hasRoom[around] = hasRoom
	}
	switch {
	case !hasRoom && around.scope != "" && !r.gathersByTag:
		r.parkFirst(&r.parked, around.scope)
	case !hasRoom || gang.failed[policy.DomainOf(class, n, gang.scopes)] || gang.others != nil && !s.haveRoomNear(n, gang.others):
		s.setFirstAside(r)
	default:
		return false
	}
	return true
}

// hasRoomIn goes by amounts alone.
func (s *search) hasRoomIn(class *cluster.Class, around area) bool {
	count := 0
	around.span = s.span
	suffice := func(nodes []*cluster.Node) bool {
		for _, n := range nodes {
			if around.has(n) && policy.IsEligible(class, n) {
				count += n.Free.Count(class.Need(), class.Tasks)
			}
			if count >= class.Tasks {
				return true
			}
		}
		return false
	}
	switch {
	case !s.isCaching():
		return suffice(class.Partition.Nodes)
	case around.scope != "":
		return suffice(s.nodesIn(around.cell))
	}
	for _, g := range s.groups.in(s.cluster, class.Partition) {
		if g.MayFit(class.Need()) && around.has(g.members[0]) && suffice(g.members) {
			return true
		}
	}
	return false
}

// fill finds spots for the rest of a gang. Its rules about neighbours keep them in the first one's cells.
func (s *search) fill(first cluster.Spot) []cluster.Spot {
	trial := s.cluster.NewTrial(cluster.LoadsAndRoom, vector.Always)
	defer trial.Rollback()
	class, spots := s.role.Class, []cluster.Spot{first}
	rest := &task{request: &class.Request, area: likeGPUs(class, first.Node)}
	for len(spots) < class.Tasks {
		trial.Add(s.job.At(spots[len(spots)-1]))
		next, isFound := s.bestSpot(rest)
		if !isFound {
			return nil
		}
		spots = append(spots, next)
	}
	return spots
}
