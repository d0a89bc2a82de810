package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func (h *harness) drain(request api.DrainRequest, names ...schema.NodeName) api.DrainResult {
	h.t.Helper()
	request.Nodes = names
	return must(h.DrainNodes(h.t.Context(), request))(h.t)
}

func (h *harness) resume(names ...schema.NodeName) []api.ResumedNode {
	h.t.Helper()
	return must(h.ResumeNodes(h.t.Context(), api.ResumeRequest{Nodes: names}))(h.t)
}

func (h *harness) remove(names ...schema.NodeName) error {
	return h.RemoveNodes(h.t.Context(), api.RemoveRequest{Nodes: names})
}

func TestOnlyResumeEndsADrain(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("sim", 1)))
	node := h.join(gpuNode("n1", 1))
	forged := &schema.Drain{By: "mallory"}
	node.report.Node.Drain = forged
	node.sync()
	expect(t, h.node("n1").Drain, nil)

	drain := h.drain(api.DrainRequest{Reason: "fan swap"}, "sim", "n1", "sim").Nodes[0].Drain
	expect(t, fmt.Sprint(drain.By, " ", drain.Reason, " ", drain.At.IsZero()), "ada fan swap false")
	h.submit("waits", "")
	for name, disturb := range map[string]func(){
		"a report":       func() { node.report.Node.Drain = nil; node.sync() },
		"a forged drain": func() { node.report.Node.Drain = forged; node.sync() },
		"a restart":      func() { h = h.restart(unchanged); node.harness = h; node.sync() },
		"an apply":       func() { h.apply(`"nodes": {"n1": {"drain": false}, "sim": {"drain": false}}`) },
		"a drain":        func() { h.drain(api.DrainRequest{Evict: true}, "n1", "sim") },
		"a change of hand": func() {
			h.lose()
			node = h.as(api.NodeRole, "n1").agent("another", gpuNode("n1", 2))
			expect(t, node.takeUpName(), nil)
			node.sync()
		},
	} {
		disturb()
		for _, view := range must(h.Nodes(t.Context()))(t) {
			if view.State != schema.NodeDrained || view.Drain == nil || *view.Drain != *drain {
				t.Errorf("after %s, %s is %s, with the drain %v", name, view.Name, view.State, view.Drain)
			}
		}
	}
	expect(t, h.states(), []string{"1 waits pending"})

	h.apply(`"node_pools": {"all": {"drain": true}}, "nodes": {"sim": {"drain": false}}`)
	resumed := h.resume("n1", "sim")
	expect(t, fmt.Sprintln(resumed[0].State, resumed[0].Drain, resumed[0].DeclaredDrain, resumed[1].State), "drained <nil> node_pool.all ready\n")
	expect(t, h.states(), []string{"1 waits running"})
	expect(t, h.stored().Nodes[1].Drain, nil)
}

func TestDrainEvictsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("a", 1), gpuNode("b", 1), gpuNode("c", 1), gpuNode("d", 1), gpuNode("e", 1)))
	h.apply(`"queues": {"q": {"preemptible": false}}`)
	h.submit("gang", `, "replicas": 2, "resources": {"gpu": 1}`)
	result := h.drain(api.DrainRequest{Reason: "fan swap"}, "a")
	expect(t, fmt.Sprint(result.Nodes[0].State, " ", result.Nodes[0].Tasks, " ", result.Evicted), "draining 1 []")

	result = h.drain(api.DrainRequest{Evict: true}, "a", "b", "c")
	expect(t, fmt.Sprint(result.Nodes[0].State, " ", result.Evicted), "drained [1]")
	for index, task := range h.job("gang").Tasks {
		expect(t, fmt.Sprint(task.Node, " ", task.Attempt, " ", task.Eviction.Message), []string{"d", "e"}[index]+" 2 ada drained node a: fan swap")
	}
}

func TestActsOnNodesAreWholeOrRefused(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("gpu-01", 0)))
	names := []schema.NodeName{"gpu-01", "gpu01"}
	for _, err := range []error{
		errorOf(h.DrainNodes(t.Context(), api.DrainRequest{Nodes: names})), errorOf(h.ResumeNodes(t.Context(), api.ResumeRequest{Nodes: names})),
		h.remove(names...), errorOf(h.Node(t.Context(), "gpu01")),
	} {
		expectRefusal(t, err, api.NotFound, `there is no node "gpu01": did you mean "gpu-01"?`)
	}
	expectRefusal(t, errorOf(h.DrainNodes(t.Context(), api.DrainRequest{})), api.Invalid, "names no node")
	expectRefusal(t, errorOf(h.DrainNodes(t.Context(), api.DrainRequest{Nodes: names[:1], Reason: strings.Repeat("x", 1025)})), api.TooLarge, "1024 bytes")
	expectRefusal(t, h.remove("gpu-01"), api.Conflict, "--simulated-nodes")
	expect(t, h.node("gpu-01").State, schema.NodeReady)
}

func TestRemoveTakesOnlyNodesThatAreGone(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n2", 0))
	h.submit("done", "")
	id := node.sync().Assignments[0].ID
	h.join(gpuNode("n1", 0))
	expectRefusal(t, h.remove("n2"), api.Conflict, "`clusterctl node drain n2`")
	node.report.Leaving = true
	node.sync(running(id))
	expectRefusal(t, h.remove("n2"), api.Conflict, "no agent to stop them")
	node.sync(exited(id, schema.ExitOwn, 0))
	expectRefusal(t, h.remove("n2", "n1"), api.Conflict, "the agent of node n1 has not said that it stops")

	h.drain(api.DrainRequest{}, "n2")
	request := api.RemoveRequest{Nodes: []schema.NodeName{"n2"}, Key: "once"}
	expect(t, h.RemoveNodes(t.Context(), request), nil)
	expect(t, h.RemoveNodes(t.Context(), request), nil)
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{})), api.Conflict, "n2, which was removed")

	h.lose() // The time of the node that was removed runs out too.
	expect(t, h.remove("n1"), nil)
	expect(t, len(h.stored().Nodes), 0)
	node.report.Leaving = false
	node.sync()
	expect(t, h.node("n2").State, schema.NodeReady)
	expect(t, h.submit("next", "").Tasks[0].Node, "n2")
}

func TestAClaimDoesNotOutliveADrain(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"queues": {"owner": {"guarantee": {"gpu": 1}}, "guest": {}}`)
	node := h.join(gpuNode("n1", 1))
	h.submit("victim", `, "queue": "guest", "resources": {"gpu": 1}`)
	id := node.sync().Assignments[0].ID
	node.sync(running(id))
	expect(t, h.submit("claimant", `, "queue": "owner", "resources": {"gpu": 1}`).Reason, schema.ReasonEvicting)
	expect(t, h.drain(api.DrainRequest{Evict: true}, "n1").Evicted, []schema.JobID{})
	expect(t, len(node.sync(exited(id, schema.ExitStopped, 143)).Assignments), 0)
	h.resume("n1")
	expect(t, h.states(), []string{"1 victim pending", "2 claimant running"})
}

func TestHostPatternsChooseNodes(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("cpu-1", 0), gpuNode("gpu-01", 1), gpuNode("gpu-02", 1), gpuNode("gpu-10", 1), gpuNode("spare", 0)))
	drained := func() (names []schema.NodeName) {
		for _, node := range must(h.Nodes(t.Context()))(t) {
			if node.Drain != nil {
				names = append(names, node.Name)
			}
		}
		return names
	}
	hosts := func(patterns ...schema.HostPattern) api.DrainRequest { return api.DrainRequest{Hosts: patterns} }
	expectRefusal(t, errorOf(h.DrainNodes(t.Context(), hosts("gpu-*", "dgx-*"))), api.NotFound, `no node matches "dgx-*"`)
	expectRefusal(t, errorOf(h.DryRunDrain(t.Context(), hosts("gpu-[9-1]"))), api.Invalid, "is reversed")
	expectRefusal(t, errorOf(h.DrainNodes(t.Context(), hosts(make([]schema.HostPattern, 257)...))), api.TooLarge, "256 host patterns")
	expect(t, drained(), nil)

	expect(t, len(h.drain(hosts("gpu-[01-08]", "*-01", "cpu*"), "spare").Nodes), 4)
	expect(t, drained(), []schema.NodeName{"cpu-1", "gpu-01", "gpu-02", "spare"})
	must(h.ResumeNodes(t.Context(), api.ResumeRequest{Hosts: []schema.HostPattern{"*pu-*"}}))(t)
	expect(t, drained(), []schema.NodeName{"spare"})
}

func TestADryRunOfADrainNamesWhomTheDrainEvicts(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("a", 1), gpuNode("b", 1), gpuNode("c", 1)))
	h.apply(`"queues": {"owner": {"guarantee": {"gpu": 1}}, "guest": {}}`)
	for _, job := range [][2]string{{"a", "owner"}, {"b", "guest"}, {"c", "guest"}} {
		expect(t, string(h.submit(schema.JobName("on-"+job[0]), `, "queue": "`+job[1]+`", "resources": {"gpu": 1}`).Tasks[0].Node), job[0])
	}
	request := api.DrainRequest{Nodes: []schema.NodeName{"a"}, Reason: "fans"}
	expect(t, must(h.DryRunDrain(t.Context(), request))(t).Victims, []api.Victim{})

	request.Evict = true
	before := h.stored()
	preview := must(h.DryRunDrain(t.Context(), request))(t)
	expect(t, h.stored().Jobs, before.Jobs)
	expect(t, h.stored().Nodes, before.Nodes)
	if len(preview.Victims) != 2 || preview.Nodes[0].State != schema.NodeReady {
		t.Fatalf("got %+v", preview)
	}
	expect(t, preview.Victims[0].Message, "ada drained node a: fans")
	if second := preview.Victims[1].Message; !strings.HasSuffix(second, "; it then waits (resources)") {
		t.Errorf("the guest that makes way: %s", second)
	}
	expect(t, h.drain(request, "a").Evicted, []schema.JobID{preview.Victims[0].ID, preview.Victims[1].ID})
}

func TestAResumeSaysWhomItEvicts(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("a", 1), gpuNode("b", 0)))
	h.apply(`"queues": {"owner": {"guarantee": {"gpu": 1}}, "guest": {}}`)
	h.submit("borrows", `, "queue": "guest", "resources": {"gpu": 1}`)
	h.drain(api.DrainRequest{}, "a", "b")
	h.submit("waits", `, "queue": "owner", "resources": {"gpu": 1}`)
	resumed := h.resume("b", "a")
	expect(t, fmt.Sprint(resumed[0].Evicted, resumed[1].Evicted), "[1] []")
	expect(t, h.states(), []string{"1 borrows pending", "2 waits running"})
	expect(t, h.resume("a")[0].Evicted, nil)
}
