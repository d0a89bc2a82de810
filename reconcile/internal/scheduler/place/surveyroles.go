package place

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// rolesFit is false only if no placement of the class's roles exists. test says whether one role fits alone.
func (v Survey) rolesFit(test func(Survey) bool) bool {
	if !v.Class.HasRoles() {
		return true
	}
	for class := range v.Class.Parts() {
		alone := Survey{Class: class, index: v.index, nodes: v.nodes, rooms: v.rooms}
		if !test(alone.Without(policy.FailsRequire).WithOwnRules()) {
			return false
		}
	}
	domains, scopes := map[policy.Domain][]site{}, v.gangScopes()
	for n := range v.Nodes() {
		domain, room := policy.DomainOf(v.Class, n, scopes), n.FreeIdle
		if v.rooms != v.index.idle {
			room = roomNow(n)
		}
		domains[domain] = append(domains[domain], site{n, room})
	}
	for _, sites := range domains {
		if holdTotal(sites, v.Class) && holdEachPair(sites, v.Class.Roles) {
			return true
		}
	}
	return false
}

// site is a node with the room that a survey sees there.
type site struct {
	node *cluster.Node
	room machine.Room
}

// count goes by amounts and conditions.
func (s site) count(class *cluster.Class) int {
	if policy.BarsOn(class, s.node, policy.FailsRequire) != 0 {
		return 0
	}
	return s.room.Count(class.Need(), class.Tasks)
}

// beside returns the site with a task that fits there. A fraction of a GPU counts as none.
func (s site) beside(need vector.Vector) site {
	free := slices.Clone(s.room.Free)
	free.Add(need, -1)
	if machine.IsFraction(need) {
		free[vector.GPU] = s.room.Free[vector.GPU]
	}
	s.room.Free = free
	return s
}

// holdTotal reports whether the sites that take some task have as much as all tasks need.
func holdTotal(sites []site, class *cluster.Class) bool {
	lack := slices.Clone(class.Total)
	for _, s := range sites {
		if slices.ContainsFunc(class.Roles, func(role cluster.RoleClass) bool { return s.count(role.Class) > 0 }) {
			for axis := range lack {
				lack[axis] -= s.room.Total(axis)
			}
		}
	}
	return slices.Max(lack) <= 0
}

// holdEachPair reports whether all tasks of each role fit beside one task of each other role.
func holdEachPair(sites []site, roles []cluster.RoleClass) bool {
	for _, role := range roles {
		spare := -role.Class.Tasks
		for _, s := range sites {
			spare += s.count(role.Class)
		}
		for _, other := range roles {
			leavesEnough := func(s site) bool {
				return s.count(other.Class) > 0 && s.count(role.Class)-s.beside(other.Class.Need()).count(role.Class) <= spare
			}
			if other != role && !slices.ContainsFunc(sites, leavesEnough) {
				return false
			}
		}
	}
	return true
}
