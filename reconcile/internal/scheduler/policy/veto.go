package policy

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/calendar"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Veto says why a node takes no task of a job for the moment, whatever room it has. It is zero if there is none.
type Veto struct {
	// Cause is its words, such as "its tasks fail there".
	Cause string
	// Reason is that of a job that waits because of it. If empty, that is schema.ReasonPlacement.
	Reason schema.ReasonCode
	// Window, if set, is the cause, which package explain has the words for.
	Window *calendar.Window
}

// VetoOn returns the first veto on one more task of a job on a node.
func VetoOn(j *cluster.Job, n *cluster.Node) Veto {
	fresh := Avoidance{job: j}
	return fresh.VetoOn(n)
}

// VetoOn is the function of that name, for a search that asks about many nodes.
//
// A veto may depend on the job's user, class and Barred, and on the node with its Attempts and Claims. No
// one is evicted to lift it, and no hold waits for that. Running tasks are not held to it.
func (a *Avoidance) VetoOn(n *cluster.Node) Veto { return a.vetoOn(n, true) }

// VetoOnKept is VetoOn for room that is kept already, and that tasks may have yet to leave.
func VetoOnKept(j *cluster.Job, n *cluster.Node) Veto {
	fresh := Avoidance{job: j}
	return fresh.vetoOn(n, false)
}

func (a *Avoidance) vetoOn(n *cluster.Node, heedsTasks bool) Veto {
	if w := windowAgainst(a.job, n, heedsTasks); w != nil && w.IsReservation() {
		return Veto{Reason: schema.ReasonReserved, Window: w}
	} else if w != nil {
		return Veto{Reason: schema.ReasonMaintenance, Window: w}
	}
	if a.shunsNode(n) {
		return Veto{Cause: shunCause(a.job, n), Reason: schema.ReasonNodeFailures}
	}
	return Veto{}
}

// Admits reports whether no veto and no rule about neighbours keeps one more task of a role off a node.
func Admits(c *cluster.Cluster, role cluster.Role, n *cluster.Node, moments ...vector.Moment) bool {
	_, objects := Objection(c, role, n, moments...)
	return !objects && VetoOn(role.Job, n) == Veto{}
}
