package server

import (
	"errors"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// The sizes of the largest bodies that agents send.
const (
	maxReportBytes    = 16 << 20
	maxLogAnswerBytes = 16 << 20
)

// route is one thing that a server does, and who may ask for it.
type route struct {
	pattern api.Route
	needs   role
	serve   endpoint
}

var routes = []route{
	{api.HealthRoute, anyone, answer(health)},
	{api.StatusRoute, viewerRole, answer(status)},
	{api.PlanRoute, viewerRole, exchange(api.MaxRequestBytes, plan)},
	{api.ApplyRoute, operatorRole, exchange(api.MaxRequestBytes, apply)},
	{api.SyncReportRoute, operatorRole, exchange(maxSyncReportBytes, reportSync)},
	{api.SubmitRoute, userRole, exchange(api.MaxRequestBytes, submit)},
	{api.DryRunRoute, userRole, exchange(api.MaxRequestBytes, dryRun)},
	{api.JobsRoute, viewerRole, answer(listJobs, "all")},
	{api.JobRoute, viewerRole, answer(getJob, "after")},
	{api.ExplainRoute, viewerRole, answer(explainJob)},
	{api.CancelRoute, userRole, answer(cancelJob)},
	{api.LogsRoute, userRole, answer(getLogs, "task", "attempt", "offset", "wait")},
	{api.NodesRoute, viewerRole, answer(listNodes)},
	{api.NodeRoute, viewerRole, answer(getNode)},
	{api.DrainRoute, operatorRole, exchange(maxNodeListBytes, drainNodes)},
	{api.ResumeRoute, operatorRole, exchange(maxNodeListBytes, resumeNodes)},
	{api.RemoveRoute, operatorRole, exchange(maxNodeListBytes, removeNodes)},
	{api.ClearRoute, operatorRole, exchange(maxNodeListBytes, clearDevice)},
	{api.QueuesRoute, viewerRole, answer(listQueues)},
	{api.HistoryRoute, viewerRole, answer(listVersions, "before")},
	{api.SpecRoute, operatorRole, answer(getSpec)},
	{api.BackupRoute, adminRole, sendBackup},
	{protocol.SyncRoute, nodeRole, exchange(maxReportBytes, syncNode)},
	{protocol.LogRequestsRoute, nodeRole, answer(pollLogRequests)},
	{protocol.LogAnswerRoute, nodeRole, exchange(maxLogAnswerBytes, answerLogRequest)},
}

func health(*call) (struct{}, error) { return struct{}{}, nil }

func status(c *call) (api.Status, error) { return c.leader.Status(c.Context()) }

func plan(c *call, request api.PlanRequest) (api.Plan, error) {
	return c.leader.Plan(c.Context(), request)
}

func apply(c *call, request api.ApplyRequest) (api.ApplyResult, error) {
	return c.leader.Apply(c.Context(), c.caller.user, request)
}

func submit(c *call, request api.SubmitRequest) ([]api.Job, error) {
	return c.leader.Submit(c.Context(), c.caller.user, request)
}

func dryRun(c *call, request api.DryRunRequest) ([]api.Preview, error) {
	return c.leader.DryRun(c.Context(), c.caller.user, request)
}

func listJobs(c *call) ([]api.Job, error) {
	all, err := c.flag("all")
	if err != nil {
		return nil, err
	}
	return c.leader.Jobs(c.Context(), all)
}

func getJob(c *call) (api.Job, error) {
	return c.leader.Job(c.Context(), c.PathValue("job"), api.Revision(c.query.Get("after")))
}

func explainJob(c *call) (api.Explanation, error) {
	return c.leader.Explain(c.Context(), c.PathValue("job"))
}

func cancelJob(c *call) (api.Job, error) {
	return c.leader.Cancel(c.Context(), c.caller.user, c.PathValue("job"))
}

func getLogs(c *call) (api.LogPage, error) {
	task, taskErr := c.number("task", 31)
	attempt, attemptErr := c.number("attempt", 31)
	offset, offsetErr := c.number("offset", 63)
	wait, waitErr := c.flag("wait")
	if err := errors.Join(taskErr, attemptErr, offsetErr, waitErr); err != nil {
		return api.LogPage{}, err
	}
	return c.leader.Logs(c.Context(), c.logs, c.PathValue("job"), api.LogQuery{Task: int(task), Attempt: int(attempt), Offset: offset, Wait: wait})
}

func listNodes(c *call) ([]api.Node, error) { return c.leader.Nodes(c.Context()) }

func getNode(c *call) (api.Node, error) { return c.leader.Node(c.Context(), c.node()) }

func listQueues(c *call) ([]api.Queue, error) { return c.leader.Queues(c.Context()) }

func syncNode(c *call, report protocol.Report) (protocol.Orders, error) {
	return c.leader.Sync(c.Context(), c.node(), report)
}

func pollLogRequests(c *call) ([]protocol.LogRequest, error) {
	return c.logs.Poll(c.Context(), c.node()), nil
}

func answerLogRequest(c *call, answer protocol.LogAnswer) (struct{}, error) {
	c.logs.Answer(c.node(), answer)
	return struct{}{}, nil
}

func (c *call) node() schema.NodeName { return schema.NodeName(c.PathValue("node")) }
