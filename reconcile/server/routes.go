package server

import (
	"context"
	"errors"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/web"
	"github.com/clusterctl/clusterctl/schema"
)

// The sizes of the largest bodies.
const (
	maxNodeListBytes   = 4 << 20
	maxSyncReportBytes = 64 * api.MaxSyncTextBytes // Its every character may be escaped.
	maxJoinBytes       = 4 << 10
	maxReportBytes     = 16 << 20
	maxLogAnswerBytes  = 16 << 20
)

// route is one thing that a server does, and who may ask for it.
type route struct {
	pattern api.Route
	needs   audience
	serve   endpoint
}

var routes = []route{
	{api.HealthRoute, anyone, answer(health)},
	{api.StatusRoute, readers, show((*leader.Leader).Status)},
	{api.PlanRoute, planners, pass(api.MaxRequestBytes, (*leader.Leader).Plan)},
	{api.ApplyRoute, operators, pass(api.MaxRequestBytes, (*leader.Leader).Apply)},
	{api.SyncReportRoute, operators, pass(maxSyncReportBytes, (*leader.Leader).ReportSync)},
	{api.SubmitRoute, jobOwners, pass(api.MaxRequestBytes, (*leader.Leader).Submit)},
	{api.DryRunRoute, jobOwners, pass(api.MaxRequestBytes, (*leader.Leader).DryRun)},
	{api.JobsRoute, jobReaders, answer(listJobs, "all", "mine", "user", "queue", "node", "state", "since", "live_since", "limit", "before", "brief")},
	{api.JobRoute, jobReaders, answer(getJob, "after", "changes", "brief")},
	{api.ExplainRoute, jobReaders, onJob((*leader.Leader).Explain)},
	{api.CancelRoute, jobOwners, onJob((*leader.Leader).Cancel)},
	{api.CancelMatchingRoute, jobOwners, pass(maxCancelRequestBytes, (*leader.Leader).CancelMatching)},
	{api.SignalRoute, jobOwners, exchange(maxSignalBytes, signalJob)},
	{api.CancelTasksRoute, jobOwners, changeJob((*leader.Leader).CancelTasks)},
	{api.UpdateRoute, jobOwners, changeJob((*leader.Leader).Update)},
	{api.DryRunUpdateRoute, jobOwners, changeJob((*leader.Leader).DryRunUpdate)},
	{api.RequeueRoute, jobOwners, changeJob((*leader.Leader).Requeue)},
	{api.RetryRoute, jobOwners, changeJob((*leader.Leader).Retry)},
	{api.LogsRoute, jobOwners, answer(getLogs, "task", "attempt", "offset", "wait", "tail", "timestamps")},
	{api.StreamRoute, jobOwners, answer(openStream, "kind", "task", "attempt", "port")},
	{api.EnvRoute, jobOwners, onJob((*leader.Leader).Env)},
	{api.NodesRoute, jobReaders, forPlanning(show((*leader.Leader).Nodes))},
	{api.NodeRoute, readers, answer(getNode)},
	{api.DrainRoute, operators, pass(maxNodeListBytes, (*leader.Leader).Drain)},
	{api.DryRunDrainRoute, operators, pass(maxNodeListBytes, (*leader.Leader).DryRunDrain)},
	{api.ResumeRoute, operators, pass(maxNodeListBytes, (*leader.Leader).Resume)},
	{api.RemoveRoute, operators, pass(maxNodeListBytes, (*leader.Leader).Remove)},
	{api.ClearRoute, operators, pass(maxNodeListBytes, (*leader.Leader).Clear)},
	{api.QueuesRoute, jobReaders, forPlanning(show((*leader.Leader).Queues))},
	{api.HistoryRoute, readers, answer(listVersions, "before")},
	{api.EventsRoute, readers, answer(listEvents, "mine", "user", "job", "node", "since", "after", "before", "limit", "wait")},
	{api.NamesRoute, readers, answer(listNames, "prefix")},
	{api.UsageRoute, readers, answer(getUsage, "since", "until", "splits", "by", "queue", "user", "job")},
	{api.WorkloadRoute, readers, answer(getWorkload, "all", "job")},
	{api.FleetRoute, readers, answer(getFleet, "node")},
	{api.MetricsRoute, readers, sendMetrics},
	{api.OutputsRoute, readers, answer(listOutputs)},
	{api.SensitiveOutputsRoute, operators, answer(listSensitiveOutputs)},
	{api.SpecRoute, operators, answer(getSpec)},
	{api.BackupRoute, admins, sendBackup},
	{api.CreateTokenRoute, admins, exchange(maxTokenRequestBytes, createToken)},
	{api.TokensRoute, admins, show((*leader.Leader).Tokens)},
	{api.RevokeTokensRoute, admins, pass(maxTokenRequestBytes, (*leader.Leader).RevokeTokens)},
	{api.DisabledUsersRoute, admins, show((*leader.Leader).DisabledUsers)},
	{api.DisableUserRoute, admins, pass(maxTokenRequestBytes, (*leader.Leader).DisableUser)},
	{api.EnableUserRoute, admins, pass(maxTokenRequestBytes, (*leader.Leader).EnableUser)},
	{api.CARoute, admins, show((*leader.Leader).CA)},
	{api.RotateCARoute, admins, pass(maxCARequestBytes, (*leader.Leader).RotateCA)},
	{api.FinishCARoute, admins, pass(maxCARequestBytes, (*leader.Leader).FinishCA)},
	{web.PageRoute, anyone, sendWebPage},
	{web.FileRoute, anyone, sendWebFile},
	{web.OverviewRoute, readers, answer(sendOverview)},
	{web.JobsRoute, readers, answer(listPageJobs, "stage", "queue", "user", "reason", "node", "text", "mine", "page")},
	{web.JobRoute, readers, answer(getPageJob)},
	{web.VersionRoute, planners, answer(getPageVersion)},
	{protocol.JoinRoute, joiners, exchange(maxJoinBytes, joinNode)},
	{protocol.SyncRoute, agents, exchange(maxReportBytes, syncNode)},
	{protocol.LogRequestsRoute, agents, answer(pollLogRequests)},
	{protocol.StreamRoute, agents, answer(takeStream, "id")},
	{protocol.LogAnswerRoute, agents, exchange(maxLogAnswerBytes, answerLogRequest)},
}

// show, pass and onJob make endpoints of the leader's methods that take nothing, a body, or the job in the path.
func show[Answer any](method func(*leader.Leader, context.Context) (Answer, error)) endpoint {
	return answer(func(c *call) (Answer, error) { return method(c.leader, c.Context()) })
}

func pass[Request, Answer any](maxBytes int64, method func(*leader.Leader, context.Context, auth.Caller, Request) (Answer, error)) endpoint {
	return exchange(maxBytes, func(c *call, request Request) (Answer, error) {
		return method(c.leader, c.Context(), c.caller, request)
	})
}

func onJob[Answer any](method func(*leader.Leader, context.Context, auth.Caller, string) (Answer, error)) endpoint {
	return answer(func(c *call) (Answer, error) { return method(c.leader, c.Context(), c.caller, c.PathValue("job")) })
}

// forPlanning serves a task only if it may submit, and so needs to know what the cluster has.
func forPlanning(serve endpoint) endpoint {
	return func(c *call) ([]byte, error) {
		if err := c.caller.CheckMaySubmit(); err != nil {
			return nil, err
		}
		return serve(c)
	}
}

func health(*call) (struct{}, error) { return struct{}{}, nil }

func getLogs(c *call) (api.LogPage, error) {
	task, taskErr := c.number("task", 31)
	attempt, attemptErr := c.number("attempt", 31)
	offset, offsetErr := c.number("offset", 63)
	wait, waitErr := c.flag("wait")
	tail, tailErr := c.number("tail", 31)
	timestamps, timestampsErr := c.flag("timestamps")
	if err := errors.Join(taskErr, attemptErr, offsetErr, waitErr, tailErr, timestampsErr); err != nil {
		return api.LogPage{}, err
	}
	query := api.LogQuery{Task: int(task), Attempt: int(attempt), Offset: offset, Wait: wait, Timestamps: timestamps}
	if c.query.Has("tail") {
		if offset != 0 {
			return api.LogPage{}, api.Errorf(api.Invalid, "give tail or offset, not both")
		}
		query.Tail = new(int(tail))
	}
	return c.leader.Logs(c.Context(), c.caller, c.logs, c.PathValue("job"), query)
}

func getNode(c *call) (api.Node, error) { return c.leader.Node(c.Context(), c.node()) }

func joinNode(c *call, request protocol.Join) (protocol.Joined, error) {
	return c.leader.Join(c.Context(), c.caller, c.node(), request)
}

func syncNode(c *call, report protocol.Report) (protocol.Orders, error) {
	return c.leader.Sync(c.Context(), c.caller, c.node(), report)
}

func pollLogRequests(c *call) ([]protocol.LogRequest, error) {
	return c.logs.Poll(c.Context(), c.node()), nil
}

func answerLogRequest(c *call, answer protocol.LogAnswer) (struct{}, error) {
	c.logs.Answer(c.node(), answer)
	return struct{}{}, nil
}

func (c *call) node() schema.NodeName { return schema.NodeName(c.PathValue("node")) }
