package server

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func webService(version, more string) string {
	return fmt.Sprintf(`"jobs": {"web": {"command": [%q], "restart": "always", "gang": false, "replicas": 2, "port": {"http": {"count": 1}} %s}}`, version, more)
}

const readyOnHTTP = `, "ready": {"port": "http", "path": "/healthz"}`

func tested(job schema.JobID, task int, result protocol.ReadyResult) protocol.AttemptReport {
	report := running(schema.AttemptID{Job: job, Task: task, Number: 1})
	report.Ready = result
	return report
}

func TestARolloutFollowsAnAgentsReportsOverARestart(t *testing.T) {
	t.Parallel()
	h, node, passed := start(t, options(t)), gpuNode("n1", 0), protocol.ReadyResult{Passed: true}
	node.Features = schema.Features()
	agent := h.join(node)
	h.apply(webService("v1", readyOnHTTP))
	first := agent.sync().Assignments[0]
	expect(t, first.Ready, &protocol.ReadyTest{Port: first.Allocation.Ports["http"], Path: "/healthz"})
	expect(t, agent.sync(tested(1, 0, passed), tested(1, 1, passed)).Assignments[0].Ready, nil)

	h.apply(webService("v2", readyOnHTTP))
	agent.sync(exited(first.ID, schema.ExitStopped, 143), tested(1, 1, passed))
	h = h.restart(unchanged)
	agent.harness = h
	agent.sync(tested(1, 1, protocol.ReadyResult{}), tested(2, 0, protocol.ReadyResult{Failure: "port 1 answers with status 503"}))
	expect(t, h.job("1").Tasks[1].Ready, new(true))
	expect(t, h.job("web").Rollout, &api.Rollout{})
	expect(t, h.job("web").Tasks[0].NotReady, "port 1 answers with status 503")

	agent.sync(tested(1, 1, passed), tested(2, 0, passed))
	agent.sync(exited(schema.AttemptID{Job: 1, Task: 1, Number: 1}, schema.ExitStopped, 143), tested(2, 0, passed))
	agent.sync(tested(2, 0, passed), tested(2, 1, protocol.ReadyResult{Failure: "the command exits with code 1"}))
	expect(t, h.states(), []string{"1 web cancelled", "2 web running"})
	expect(t, h.job("web").Message, "its rollout has 1 of 2 new tasks ready")

	tab := h.signedIn()
	tab.activate(listedJobs, "")
	tab.mentions("#details", "its rollout has 1 of 2 new tasks ready", "not ready: the command exits with code 1")
}

func TestAnOlderAgentKeepsTheRunThatHasNoReadyBlock(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	agent := h.join(gpuNode("n1", 0))
	h.apply(webService("v1", ""))
	h.apply(webService("v2", readyOnHTTP))
	for _, assignment := range agent.sync().Assignments {
		expect(t, []any{assignment.ID.Job, assignment.Stop}, []any{schema.JobID(1), false})
	}
	expect(t, h.job("web").Rollout.Failure, "its new tasks cannot start: ready would be ignored on n1, whose agent must be upgraded")
}

func TestSimulatedTasksAreReadyAtOnceAndTheOldRunExpires(t *testing.T) {
	t.Parallel()
	const brief = `"cluster": {"keep_finished": "1s"}, `
	h := start(t, options(t, gpuNode("n1", 0)))
	h.apply(brief + webService("v1", ""))
	expect(t, h.job("web").Tasks[0].Ready, new(false))
	h.apply(brief + webService("v1", readyOnHTTP))
	expect(t, h.job("web").Tasks[0].Ready, new(true))

	h.apply(brief + webService("v2", readyOnHTTP))
	expect(t, h.job("web").Rollout, nil)
	eventually(t, "the old run has expired", func() bool { return len(h.states()) == 1 })
	expect(t, h.states(), []string{"2 web running"})
}
