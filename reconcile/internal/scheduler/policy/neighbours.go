package policy

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Objection returns the first rule about neighbours that keeps one more task of a role off a node.
func Objection(c *cluster.Cluster, role cluster.Role, n *cluster.Node, moments ...vector.Moment) (neighbours.Objection, bool) {
	if role.Neighbour == nil {
		return neighbours.Objection{}, false
	}
	for _, moment := range moments {
		if objection, objects := c.Census.Objection(role.Neighbour, n.Attributes, moment); objects {
			return objection, true
		}
	}
	return neighbours.Objection{}, false
}

// Crowding is Objection for a task that is placed already, and not counted. Only a rule's max still binds it.
func Crowding(c *cluster.Cluster, role cluster.Role, n *cluster.Node, moment vector.Moment) (neighbours.Objection, bool) {
	if role.Neighbour == nil {
		return neighbours.Objection{}, false
	}
	return c.Census.Crowding(role.Neighbour, n.Attributes, moment)
}

// Gathers reports whether only the job's own tasks can meet a rule's min, which then keeps them together.
func Gathers(c *cluster.Cluster, role cluster.Role, rule *neighbours.Rule, moments ...vector.Moment) bool {
	return slices.ContainsFunc(moments, func(moment vector.Moment) bool { return c.Census.Gathers(role.Neighbour, rule, moment) })
}

// GangScopes returns the attributes that keep the tasks of a gang's role together.
func GangScopes(c *cluster.Cluster, role cluster.Role, moments ...vector.Moment) (scopes []schema.AttributeName) {
	if role.Neighbour == nil || !role.Class.IsInGang() {
		return nil
	}
	for index := range role.Class.Rules {
		if rule := &role.Class.Rules[index]; Gathers(c, role, rule, moments...) {
			scopes = append(scopes, rule.Scope)
		}
	}
	return scopes
}

// JobScopes returns the attributes that keep the tasks of all of a gang's roles together.
func JobScopes(c *cluster.Cluster, j *cluster.Job, moments ...vector.Moment) []schema.AttributeName {
	return GangScopes(c, cluster.Role{Job: j, Class: j.Class, Neighbour: j.Neighbour}, moments...)
}
