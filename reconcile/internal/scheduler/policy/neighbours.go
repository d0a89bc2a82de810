package policy

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Objection returns the first rule about neighbours that keeps one more task of a job off a node.
func Objection(c *cluster.Cluster, j *cluster.Job, n *cluster.Node, moments ...vector.Moment) (neighbours.Objection, bool) {
	if j.Neighbour == nil {
		return neighbours.Objection{}, false
	}
	for _, moment := range moments {
		if objection, objects := c.Census.Objection(j.Neighbour, n.Attributes, moment); objects {
			return objection, true
		}
	}
	return neighbours.Objection{}, false
}

// Crowding is Objection for a task that is placed already, and not counted. Only a rule's max still binds it.
func Crowding(c *cluster.Cluster, j *cluster.Job, n *cluster.Node, moment vector.Moment) (neighbours.Objection, bool) {
	if j.Neighbour == nil {
		return neighbours.Objection{}, false
	}
	return c.Census.Crowding(j.Neighbour, n.Attributes, moment)
}

// Gathers reports whether only the job's own tasks can meet a rule's min, which then keeps them together.
func Gathers(c *cluster.Cluster, j *cluster.Job, rule *neighbours.Rule, moments ...vector.Moment) bool {
	return slices.ContainsFunc(moments, func(moment vector.Moment) bool { return c.Census.Gathers(j.Neighbour, rule, moment) })
}

// GangScopes returns the attributes that keep a gang's tasks together.
func GangScopes(c *cluster.Cluster, j *cluster.Job, moments ...vector.Moment) (scopes []schema.AttributeName) {
	for index := range j.Class.Rules {
		if rule := &j.Class.Rules[index]; j.Class.Tasks > 1 && Gathers(c, j, rule, moments...) {
			scopes = append(scopes, rule.Scope)
		}
	}
	return scopes
}
