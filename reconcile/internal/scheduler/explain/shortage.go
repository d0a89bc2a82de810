package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// shortage says what the nodes lack for a role right now, and why some that seem free are not.
func (e *Explainer) shortage(role cluster.Role) schema.Reason {
	reason := e.lack(role)
	if reason.Code == schema.ReasonNoServer {
		return reason
	}
	reason.Message += e.source.remarkOnExclusiveGPUs(role.Class)
	if outdated := e.source.describeOldAgents(role.Class); outdated != "" {
		reason.Message += "; " + outdated
	}
	return reason
}

// lack narrows the nodes down step by step, and blames the first step that leaves too little.
func (e *Explainer) lack(role cluster.Role) schema.Reason {
	c, j, class, pool := e.source.cluster, role.Job, role.Class, words.InPool(role.Class.Filter.Key.Pool)
	all := e.surveyor.Survey(class).Without(policy.OldAgent)
	if j.Spec.SizesItsGPU() { // A part of one card says nothing about other cards.
		all = all.Without(policy.FailsRequire)
	}
	if lacking := describeTotals(c.Axes, all); lacking != "" {
		return because(schema.ReasonResources, "%s%s%s", lacking, pool, e.source.remarkOnUnavailable(class))
	}
	if e.couldStart(j, all) {
		return noServer
	}
	eligible := all.Without(policy.AllBars)
	roomy := eligible.WithRoomFor(class.Need())
	if reason := e.vetoReason(j, roomy); reason.Code != "" {
		return reason
	}
	allowed := roomy.Where(func(n *cluster.Node) bool { return policy.Admits(c, role, n, policy.BothMoments...) }).WithOwnRules()
	hasRoom := allowed.FitsButForPorts()
	if other := oldestReservation(allowed, j); other != nil && allowed.Fits() {
		return e.heldReason(other)
	}
	switch {
	case hasRoom && j.Neighbour == nil && len(class.RequestOf(0).Ports) == 0:
		return because(schema.ReasonPlacement, "it waits behind a job of about its size that no node takes now")
	case hasRoom && (j.Neighbour == nil || !allowed.Fits()):
		return because(schema.ReasonPorts, "the nodes with room do not have %s free", describePorts(class.RequestOf(0).Ports))
	case allowed.Len() < roomy.Len() && roomy.WithOwnRules().FitsButForPorts():
		return because(schema.ReasonPlacement, "%s", describeNeighbours(c, role, roomy))
	case hasRoom:
		return because(schema.ReasonPlacement, "its rules about neighbours leave no room for all of its %d tasks", class.Tasks)
	}
	where := "enough is free" + pool + ", but"
	if eligible.Len() < all.Len() {
		where = describeMatching(eligible) + ","
	}
	if lacking := describeTotals(c.Axes, eligible); lacking != "" {
		return because(schema.ReasonPlacement, "%s %s%s", lacking, describeMatching(eligible), e.source.remarkOnUnavailable(class))
	}
	code := schema.ReasonFragmented
	if all.FitsButForPorts() {
		code = schema.ReasonPlacement
	}
	return because(code, "%s %s", where, describeScattered(c.Axes, eligible.WithOwnRules(), " free"))
}

var noServer = because(schema.ReasonNoServer, "could start now, but no server is scheduling")

// couldStart reports whether a job waits only for the next pass.
func (e *Explainer) couldStart(j *cluster.Job, all place.Survey) bool {
	return !e.source.cluster.IsSettled() && all.FitsButForPorts() && e.source.finder.Find(j, e.source.holds.HeldFrom(e.now, j)).Spots != nil
}

// oldestReservation returns the first reservation of the oldest other job that has one on one of some nodes, or nil.
func oldestReservation(v place.Survey, j *cluster.Job) (oldest *cluster.Reservation) {
	for n := range v.Nodes() {
		for _, r := range slices.Concat(n.Claims, n.Holds) {
			if !r.Job.Is(j) && (oldest == nil || r.Job.ID < oldest.Job.ID) {
				oldest = r.Job.Reservations[0]
			}
		}
	}
	return oldest
}

// describeNeighbours names the rule about neighbours that keeps a job off the first node with room.
func describeNeighbours(c *cluster.Cluster, role cluster.Role, roomy place.Survey) string {
	var example string
	barred := 0
	for n := range roomy.Nodes() {
		objection, objects := policy.Objection(c, role, n, policy.BothMoments...)
		if !objects {
			continue
		}
		barred++
		if barred == 1 {
			example = fmt.Sprintf("%s: %s", n.Name(), Objection(c, role.Job, objection))
		}
	}
	return fmt.Sprintf("rules about neighbours keep it off %s with room, as on %s", words.Count(barred, "node"), example)
}

// Objection names a rule about neighbours, and its job if that is another.
func Objection(c *cluster.Cluster, j *cluster.Job, objection neighbours.Objection) string {
	if objection.Of == j.ID {
		return objection.Rule.Text
	}
	return fmt.Sprintf("job %s's %s", c.Jobs[objection.Of].Label(), objection.Rule.Text)
}

func describePorts(ports []machine.NamedPort) string {
	var names []string
	for _, port := range ports {
		switch {
		case port.Number != 0:
			names = append(names, "port "+schema.PortSpan{First: port.Number, Last: port.Number + schema.Port(port.Count-1)}.String())
		case port.Name == "":
			names = append(names, "a port for MASTER_PORT")
		case port.Count == 1:
			names = append(names, "a port for "+string(port.Name))
		default:
			names = append(names, fmt.Sprintf("%d adjacent ports for %s", port.Count, port.Name))
		}
	}
	return strings.Join(names, " and ")
}
