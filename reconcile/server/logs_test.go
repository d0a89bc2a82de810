package server

import (
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func (a *agent) nextLogRequest() protocol.LogRequest {
	a.t.Helper()
	return must(client.Call[[]protocol.LogRequest](a.t.Context(), a.Client, client.Request{Route: protocol.LogRequestsRoute, Name: string(a.name)}))(a.t)[0]
}

func (a *agent) answerLogs(answer protocol.LogAnswer) {
	a.t.Helper()
	must(client.Call[struct{}](a.t.Context(), a.Client, client.Request{Route: protocol.LogAnswerRoute, Name: string(a.name), Body: answer}))(a.t)
}

func TestLogsSurviveARequestThatNeverReachedTheAgent(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 0))
	h.submit("", "")
	page := meanwhile(t, func() (api.LogPage, error) { return h.Logs(t.Context(), 1, api.LogQuery{Offset: 7}) })
	dropped := node.nextLogRequest()
	request := node.nextLogRequest()
	expect(t, request, protocol.LogRequest{ID: dropped.ID, Attempt: schema.AttemptID{Job: 1, Number: 1}, Offset: 7})

	h.agent("b", gpuNode("n2", 0)).answerLogs(protocol.LogAnswer{ID: request.ID, Error: "from the wrong node"})
	want := api.LogPage{Attempt: 1, Chunks: []api.LogChunk{{Stream: api.Stderr, Data: []byte("\xff\n")}}, NextOffset: 9}
	node.answerLogs(protocol.LogAnswer{ID: request.ID, Page: want})
	expect(t, page(), want)

	node.sync(exited(request.Attempt, schema.ExitOwn, 0))
	refusal := meanwhile(t, func() (error, error) { return errorOf(h.Logs(t.Context(), 1, api.LogQuery{Wait: true})), nil })
	request = node.nextLogRequest()
	expect(t, request.Ended && request.Wait > 0, true)
	node.answerLogs(protocol.LogAnswer{ID: request.ID, Error: "the output has expired"})
	expectRefusal(t, refusal(), api.NotFound, "node n1: the output has expired")
}

func TestLogsOfTasksWithNoOutput(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.submit("array", `, "replicas": 2, "gang": false, "resources": {"gpu": 1}`)
	expect(t, must(h.Logs(t.Context(), 1, api.LogQuery{}))(t), api.LogPage{Attempt: 1, Chunks: []api.LogChunk{}})
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{Task: 1})), api.Conflict, "task 1 of job array has never been placed")
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{Task: 2})), api.NotFound, "no task 2")
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{Attempt: 2})), api.NotFound, "no attempt 2")
	page := meanwhile(t, func() (api.LogPage, error) { return h.Logs(t.Context(), 1, api.LogQuery{Wait: true}) })
	must(h.Cancel(t.Context(), 1))(t)
	expect(t, page().Done, true)
}
