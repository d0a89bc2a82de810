package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// findForRoles places the roles one after another, each as a gang, in the first order that works.
func (s *search) findForRoles() []cluster.Spot {
	j := s.job
	others := &otherRoles{scopes: policy.JobScopes(s.cluster, j, policy.BothMoments...), hasRoom: map[cell]bool{}}
	for attempt, order := range policy.RoleOrders(j.Class) {
		others.order, others.stranded = order[1:], order[0]
		if spots := s.findForGang(j.Role(order[0]), others); spots != nil {
			return spots
		}
		s.restore()
		if attempt == 0 {
			s.stranded = others.stranded
		}
		if others.stranded == order[0] { // It has no room even if it chooses first.
			break
		}
	}
	return nil
}

// otherRoles are those that follow the role that is placed first. Only that one tries another domain if they fail.
type otherRoles struct {
	order []int
	// scopes keep all roles together, and hasRoom is about the cells of the first.
	scopes  []schema.AttributeName
	hasRoom map[cell]bool
	// stranded is the last role that had no room.
	stranded int
}

// haveRoomNear goes by amounts alone, and by each role on its own.
func (s *search) haveRoomNear(n *cluster.Node, o *otherRoles) bool {
	if len(o.scopes) == 0 {
		return true
	}
	around := area{cell: cellOf(n, o.scopes[0])}
	hasRoom, isKnown := o.hasRoom[around.cell]
	if !isKnown {
		hasRoom = !slices.ContainsFunc(s.job.Class.Roles, func(role cluster.RoleClass) bool { return !s.hasRoomIn(role.Class, around) })
		o.hasRoom[around.cell] = hasRoom
	}
	return hasRoom
}

// placeBeside returns a spot for each of the job's tasks, given those of the first role, or nil.
func (s *search) placeBeside(spots []cluster.Spot, o *otherRoles) []cluster.Spot {
	j := s.job
	trial := s.cluster.NewTrial(cluster.LoadsAndRoom, vector.Always)
	defer trial.Rollback()
	latest := spots
	for _, index := range o.order {
		for _, spot := range latest {
			trial.Add(j.At(spot))
		}
		latest = s.findForGang(j.Role(index), nil)
		s.restore()
		if latest == nil {
			o.stranded = index
			return nil
		}
		spots = append(spots, latest...)
	}
	slices.SortStableFunc(spots, cluster.CompareRoles)
	return spots
}

// HasRoomAlone reports whether one role of several could start now, if there were no others and no holds.
func (f *Finder) HasRoomAlone(role cluster.Role) bool {
	f.dropOutdated()
	s := search{Finder: f, job: role.Job, held: NoHolds, span: span{barred: role.Job.Barred()}, avoidance: policy.AvoidanceOf(role.Job), tolerated: policy.Averse}
	defer s.restore()
	return s.findForGang(role, nil) != nil
}
