package server

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/schema"
)

const impatient = `"cluster": {"node_lost_after": "1s"}`

// lose waits until every node is lost, and then gives nodes their usual time again.
func (h *harness) lose() {
	h.t.Helper()
	h.apply(impatient)
	eventually(h.t, "the nodes are lost", func() bool { return len(h.stored().Nodes) > 0 && h.stored().Nodes[0].Lost })
	h.apply("")
}

func TestTaskFromOrdersToExit(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.joinNew(gpuNode("n1", 2))
	held := node.report
	held.Revision = node.sync().Revision
	news := meanwhile(t, func() (protocol.Orders, error) { return node.send(held) })
	h.submit("", `, "resources": {"gpu": 2}, "port": {"web-ui.v2": {"number": 8080, "count": 3}}, "env": {"A": "b"}, "workdir": "/w"`)
	assignment := news().Assignments[0]
	expect(t, assignment.Token.IsTasks(), true)
	assignment.Token, assignment.Signalling.Age = "", 0
	assignment.Allocation, assignment.PlacedAt = schema.Allocation{}, time.Time{}
	id := schema.AttemptID{Job: 1, Number: 1}
	expect(t, assignment, protocol.Assignment{
		ID: id, Grace: schema.NewCluster().Preemption.Grace, User: "ada", ByAdmin: true,
		Command: []string{"work"}, Env: schema.Environment{"A": "b"}, Workdir: "/w", Ports: schema.PortSet{{First: 8080, Last: 8082}},
		HasLease: true, MemoryBound: schema.Unbounded,
		Gang: &protocol.Gang{Hosts: []string{"n1.test"}, GPUs: []schema.DeviceID{"GPU-n1-0", "GPU-n1-1"}},
		Defaults: schema.Environment{
			"NODE_RANK": "0", "MASTER_ADDR": "127.0.0.1", "PET_NODE_RANK": "0", "PET_MASTER_ADDR": "127.0.0.1", "PET_NNODES": "1", "PET_NPROC_PER_NODE": "2",
		},
		Variables: schema.Environment{
			"CLUSTERCTL_JOB": "1", "CLUSTERCTL_JOB_ID": "1", "CLUSTERCTL_TASK": "0", "CLUSTERCTL_ATTEMPT": "1", "CLUSTERCTL_REPLICAS": "1",
			"CLUSTERCTL_NODE": "n1", "CLUSTERCTL_PORT_WEB_UI_V2": "8080", "CUDA_VISIBLE_DEVICES": "GPU-n1-0,GPU-n1-1", "CLUSTERCTL_GPU_IDS": "GPU-n1-0,GPU-n1-1",
		},
	})
	expect(t, node.sync(running(id)).Assignments[0].Started, true)

	h.join(gpuNode("n2", 0)).sync(exited(id, schema.ExitOwn, 0))
	expect(t, h.job("1").State, schema.JobRunning)

	expect(t, node.sync(exited(id, schema.ExitOwn, 3)).Assignments, []protocol.Assignment{})
	job := h.job("1")
	expect(t, fmt.Sprint(job.State, " ", *job.Tasks[0].ExitCode), "failed 3")
}

func TestWhenANodeTakesNoWork(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	inventory := gpuNode("n1", 0)
	node := h.agent("a", inventory)
	node.report.Node = nil
	node.sync()
	expect(t, must(h.Nodes(t.Context()))(t), []api.Node{})
	node.report.Node = &inventory
	node.sync()

	h = h.restart(unchanged)
	node.harness = h
	expect(t, h.submit("", "").State, schema.JobPending)
	expect(t, h.node("n1").Message, "its agent has not yet reported to this server")

	node.report.Node = nil
	expect(t, len(node.sync().Assignments), 0)
	expect(t, h.node("n1").Message, "its agent is still discovering its hardware")
	overtaken := node.report

	node.report.Node, node.report.Leaving = &inventory, true
	expect(t, len(node.sync().Assignments), 0)
	expect(t, h.node("n1").Message, "its agent has stopped")

	node.report.Leaving = false
	expect(t, len(node.sync().Assignments), 1)
	must(node.send(overtaken))(t)
	expect(t, h.node("n1").Message, "")
}

func TestLostNodeComesBack(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	h.submit("", `, "resources": {"gpu": 1}`)
	old := node.sync().Assignments[0].ID
	node.sync(running(old))
	h.lose()
	job := h.job("1")
	expect(t, fmt.Sprint(h.node("n1").State, " ", job.State, " ", job.Tasks[0].ExitCode), "lost pending <nil>")
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{})), api.Conflict, "n1, which is lost")

	expect(t, node.sync(running(old)).Assignments[0].ID, old)
	expect(t, h.job("1").State, schema.JobRunning)
	expect(t, h.stored().Nodes[0].Lost, false)
}

func TestLostNodeTakesNoTaskUntilItsStraysAreGone(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	h.submit("", `, "resources": {"gpu": 1}, "on_evict": "fail"`)
	next := h.submit("", `, "resources": {"gpu": 1}`)
	old := node.sync().Assignments[0].ID
	node.sync(running(old))
	h.lose()

	expect(t, len(node.sync(running(old)).Assignments), 0)
	expect(t, h.node("n1").Message, "it is stopping tasks that are no longer assigned to it")
	expect(t, node.sync(exited(old, schema.ExitStopped, 143)).Assignments[0].ID.Job, next.ID)
}

func TestANameHasOneHolder(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("sim", 0)))
	first, second := h.join(gpuNode("n1", 0)), h.agent("second", gpuNode("n1", 4))
	expectRefusal(t, errorOf(second.trySync()), api.Conflict, "another agent holds the name n1")
	expectRefusal(t, errorOf(h.agent("third", gpuNode("sim", 0)).trySync()), api.Conflict, "simulated")
	h.lose()
	expectRefusal(t, errorOf(second.trySync()), api.Conflict, "node remove n1")
	expect(t, h.remove("n1"), nil)
	second.sync()
	expect(t, len(h.node("n1").Devices), 4)
	expect(t, h.node("sim").State, schema.NodeReady)
	expectRefusal(t, errorOf(first.trySync()), api.Conflict, "another agent")

	expect(t, h.server.Close(), nil)
	clashing := h.server.options
	clashing.SimulatedNodes = []schema.Node{gpuNode("n1", 0)}
	if _, err := Start(t.Context(), clashing); !errors.Is(err, nodes.ErrNameTaken) {
		t.Errorf("a simulated node with a real one's name gave %v", err)
	}
}

func TestSimulatedNodeThatIsNoLongerListed(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("a", 2)))
	h.submit("moves", `, "resources": {"gpu": 1}`)
	h.submit("stops", `, "resources": {"gpu": 1}`)
	h = h.restart(func(o *Options) { o.SimulatedNodes = nil })
	expect(t, must(h.Cancel(t.Context(), 2))(t).Tasks[0].State, schema.TaskStopping)
	h = h.restart(func(o *Options) { o.SimulatedNodes = []schema.Node{gpuNode("a", 2)} })
	expect(t, h.states(), []string{"1 moves running", "2 stops cancelled"})

	h = h.restart(func(o *Options) { o.SimulatedNodes = []schema.Node{gpuNode("b", 1)} })
	expect(t, h.job("moves").Tasks[0].Node, "a")
	h.lose()
	task := h.job("moves").Tasks[0]
	expect(t, fmt.Sprint(task.Node, " ", task.Attempt, " ", task.State), "b 2 running")
}
