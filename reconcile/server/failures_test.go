package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// end reports that all of an agent's tasks have exited with a code.
func (a *agent) end(code int) {
	a.t.Helper()
	var reports []protocol.AttemptReport
	for _, assignment := range a.sync().Assignments {
		reports = append(reports, exited(assignment.ID, schema.ExitOwn, code))
	}
	a.sync(reports...)
}

func TestASuspectNodeStaysSoUntilItIsResumed(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	bad, good := h.join(gpuNode("a", 3)), h.join(gpuNode("b", 3))
	for range 2 {
		for _, user := range []string{"ann", "bob", "cy"} {
			h.submit("", fmt.Sprintf(`, "user": %q, "resources": {"gpu": 1}`, user))
		}
	}
	bad.end(1)
	good.end(0)
	h.submit("", `, "resources": {"gpu": 3}`)
	h.submit("waits", `, "resources": {"gpu": 1}`)
	for name, disturb := range map[string]func(){
		"a report":  func() { bad.report.Node.Failures = []schema.Failures{{User: "forged", Count: 9}}; bad.sync() },
		"a restart": func() { h = h.restart(unchanged); bad.harness, good.harness = h, h; bad.sync(); good.sync() },
		"an apply":  func() { h.apply(`"nodes": {"a": {"drain": false}}`) },
	} {
		disturb()
		node, job := h.node("a"), h.job("waits")
		if !strings.Contains(node.Message, "3 users (ann, bob, cy)") || len(node.Failures) != 3 || job.Reason != schema.ReasonNodeFailures {
			t.Errorf("after %s, the node says %q with %v, and the job %q", name, node.Message, node.Failures, job.Message)
		}
	}
	plan, _ := h.plan("")
	expect(t, fmt.Sprint(plan.Drift), "[{node.a is suspect: the tasks of 3 users (ann, bob, cy) fail at once on it, and work elsewhere}]")

	expect(t, h.resume("a")[0].Message, "")
	expect(t, h.job("waits").State, schema.JobRunning)
	expect(t, h.stored().Nodes[0].Failures, nil)
}
