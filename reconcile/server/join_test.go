package server

import (
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// machine returns an agent that has drawn its credential, and has not yet enrolled it.
func (h *harness) machine(id protocol.AgentID, instance protocol.Instance, name schema.NodeName) *agent {
	made := h.holding(api.NewToken()).agent(id, gpuNode(name, 0))
	made.report.Instance = instance
	return made
}

// copied returns the agent of a clone, or of the same machine after a reboot.
func (a *agent) copied(instance protocol.Instance) *agent {
	other := &agent{a.harness, a.name, a.report}
	other.report.Instance, other.report.Sequence = instance, 0
	return other
}

func (a *agent) joinWith(holder *harness) error {
	request := protocol.Join{Identity: a.report.Identity, Credential: a.Token().Hash()}
	return errorOf(client.Call[protocol.Joined](a.t.Context(), holder.Client, client.Request{Route: protocol.JoinRoute, Name: string(a.name), Body: request}))
}

func (a *agent) takeUpName() error { return a.joinWith(a.harness) }

func TestANameStaysTiedToItsCredential(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("gpu-3", 0)))
	joiner := h.grant(api.TokenGrant{Role: api.JoinRole, Name: "rack", Hosts: []schema.HostPattern{"cpu-*", "gpu-[1-3]"}}, 0)
	first, second := h.machine("first", "a", "gpu-1"), h.machine("second", "b", "gpu-1")
	expectRefusal(t, h.machine("x", "x", "gpu-4").joinWith(joiner), api.Forbidden, "enrols only")
	expectRefusal(t, h.machine("x", "x", "gpu-3").joinWith(joiner), api.Conflict, "simulated")
	expectRefusal(t, first.takeUpName(), api.Unauthorized, "token")
	expect(t, first.joinWith(joiner), nil)
	expect(t, first.joinWith(joiner), nil)
	expect(t, h.tokenNames(), []string{"node gpu-1", "join rack"})
	expectRefusal(t, second.joinWith(joiner), api.Conflict, "another agent holds")
	first.sync()
	h.lose()
	for _, holder := range []*harness{joiner, h} {
		expectRefusal(t, second.joinWith(holder), api.Conflict, "node remove gpu-1")
		expectRefusal(t, h.machine("first", "a", "gpu-1").joinWith(holder), api.Conflict, "node remove gpu-1")
	}
	expect(t, h.remove("gpu-1"), nil)
	expectRefusal(t, errorOf(first.trySync()), api.Unauthorized, "token")
	expect(t, second.joinWith(joiner), nil)
	expect(t, h.remove("gpu-1"), nil) // It has never reported.
	expect(t, second.joinWith(joiner), nil)
	second.sync()

	h.revoke("gpu-1")
	expectRefusal(t, second.joinWith(joiner), api.Forbidden, "only new nodes")
	expect(t, second.joinWith(h), nil)
	h.revoke("rack")
	second.sync()
}

func TestAReinstalledMachineReturnsWithANodesToken(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	old := h.machine("old", "a", "n1")
	expect(t, old.joinWith(h), nil)
	old.sync()
	must(h.DrainNodes(t.Context(), api.DrainRequest{Nodes: []schema.NodeName{"n1"}}))(t)
	fresh := h.machine("fresh", "b", "n1")
	fresh.harness = h.as(api.NodeRole, "n1")
	expectRefusal(t, fresh.takeUpName(), api.Conflict, "another agent holds")
	old.report.Leaving = true
	old.sync()
	expect(t, fresh.takeUpName(), nil)
	fresh.sync()
	expect(t, h.node("n1").State, schema.NodeDrained)
	expectRefusal(t, errorOf(old.trySync()), api.Conflict, "another agent holds")
}

func TestAnotherAgentWaitsOutTheLeasesOfOneThatHasStopped(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	old := h.machine("old", "a", "n1")
	expect(t, old.joinWith(h), nil)
	old.sync()
	h.submit("train", "")
	report := running(old.sync().Assignments[0].ID)
	old.report.Leaving = true
	old.sync(report)
	fresh := h.machine("fresh", "b", "n1")
	fresh.harness = h.as(api.NodeRole, "n1")
	expectRefusal(t, fresh.takeUpName(), api.Conflict, "may still be running")
	h.lose()
	expect(t, fresh.takeUpName(), nil)
}

func TestACloneIsRefusedAndARebootIsTaken(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	original := h.machine("id", "first boot", "n1")
	expect(t, original.joinWith(h), nil)
	original.sync()
	h = h.restart(unchanged)
	original.harness = h.holding(original.Token())
	clone := original.copied("clone")
	expectRefusal(t, errorOf(clone.trySync()), api.Conflict, "live elsewhere")

	revision := original.sync().Revision
	held := original.report
	held.Revision = revision
	answered := meanwhile(t, func() (protocol.Orders, error) {
		orders, err := original.send(held)
		if err != nil {
			return orders, err
		}
		held.Revision, held.Lease = orders.Revision, orders.Lease+1 // Another lease is answered at once.
		return original.send(held)
	})
	expectRefusal(t, clone.takeUpName(), api.Conflict, "live elsewhere")
	answered()
	expect(t, original.takeUpName(), nil)

	rebooted := original.copied("second boot")
	expect(t, rebooted.takeUpName(), nil)
	rebooted.sync()
	expect(t, h.node("n1").Message, "")
	expectRefusal(t, errorOf(original.trySync()), api.Conflict, "live elsewhere")
}
