package explain

import (
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// describeMisfitOfRoles names the first role that never fits, or else says that they do not fit together.
func (s *Source) describeMisfitOfRoles(class *cluster.Class) string {
	for _, role := range class.Roles {
		if misfit := s.finder.MisfitOf(role.Class); misfit != place.NoMisfit {
			return words.OfRole(role.Name, s.describeMisfit(role.Class, misfit))
		}
	}
	idle := s.finder.SurveyIdle(class).Without(policy.FailsRequire).WithOwnRules()
	why := fmt.Sprintf("even on idle nodes%s, its roles fit each alone, but not together%s", words.InPool(class.Filter.Key.Pool), describeTies(idle))
	if lacking := describeTotals(s.cluster.Axes, idle); lacking != "" {
		why += ": it " + lacking
	}
	return why + s.remarkOnAbsent(class)
}

// roleWithoutRoom returns the most constrained role that could not start now even alone.
func (s *Source) roleWithoutRoom(j *cluster.Job) (cluster.Role, bool) {
	for _, index := range policy.RoleOrders(j.Class)[0] {
		if role := j.Role(index); !s.finder.HasRoomAlone(role) {
			return role, true
		}
	}
	return cluster.Role{}, false
}

// strandedRole returns a role that has no room once others are placed. If all have room, it is any.
func (s *Source) strandedRole(j *cluster.Job) cluster.Role {
	return j.Role(s.finder.Find(j, place.NoHolds).Stranded)
}

// neediestRole returns the role that a job's reason is about.
func (s *Source) neediestRole(j *cluster.Job) cluster.Role {
	for role := range j.Roles() {
		if !j.Class.HasRoles() || s.finder.MisfitOf(role.Class) != place.NoMisfit {
			return role
		}
	}
	if role, lacksRoom := s.roleWithoutRoom(j); lacksRoom {
		return role
	}
	return s.strandedRole(j)
}

// shortageOfRoles is shortage for a job with roles.
func (e *Explainer) shortageOfRoles(j *cluster.Job) schema.Reason {
	if role, lacksRoom := e.source.roleWithoutRoom(j); lacksRoom {
		reason := e.shortage(role)
		reason.Message = words.OfRole(role.Name(), reason.Message)
		return reason
	}
	all := e.surveyor.Survey(j.Class).Without(policy.OldAgent)
	if e.couldStart(j, all) {
		return noServer
	}
	eligible := all.Without(policy.AllBars).WithOwnRules()
	if other := oldestReservation(eligible, j); other != nil && eligible.Fits() {
		return e.heldReason(other)
	}
	code, why := schema.ReasonFragmented, describeTies(eligible)
	if lacking := describeTotals(e.source.cluster.Axes, all); lacking != "" {
		code, why = schema.ReasonResources, ": the job "+lacking+words.InPool(j.Class.Filter.Key.Pool)
	}
	return because(code, "role %s has no room beside the other roles%s", e.source.strandedRole(j).Name(), why)
}
