// Package api holds what crosses the wire between a server and its users: requests,
// answers and errors, as JSON over HTTP. Package client makes the calls, package schema has the
// objects that they carry, and docs/api.md describes each [Route].
//
// A [PlanRequest] gives a [Plan], whose [Basis] goes into an [ApplyRequest]. A [SubmitRequest]
// gives a [Job] for each submission. [Status], [Node] and [Queue] show the cluster, and every
// refusal is an [Error].
//
// Every route here but the health check needs the header "Authorization: Bearer TOKEN".
// In answers, an empty list is [] and an empty map is {}, never null.
package api

import "time"

// Route is a method and a path, as net/http's ServeMux reads them.
type Route string

// The routes. {job} is an id, or a name that is unambiguous.
const (
	// HealthRoute answers 200 while the server can serve.
	HealthRoute Route = "GET /healthz"
	// StatusRoute answers with a Status.
	StatusRoute Route = "GET /v1/status"
	// PlanRoute takes a PlanRequest and answers with a Plan.
	PlanRoute Route = "POST /v1/plan"
	// ApplyRoute takes an ApplyRequest and answers with an ApplyResult.
	ApplyRoute Route = "POST /v1/apply"
	// SyncReportRoute takes a SyncReport and answers with a SyncStatus.
	SyncReportRoute Route = "PUT /v1/sync"
	// SubmitRoute takes a SubmitRequest and answers with a list of Job, in the request's order.
	SubmitRoute Route = "POST /v1/jobs"
	// DryRunRoute takes a DryRunRequest and answers with a list of Preview, in the request's order.
	DryRunRoute Route = "POST /v1/dry-run"
	// JobsRoute answers with a list of the live Job, by id. It takes all, mine, user, queue,
	// node, state (with commas) and since, as in JobQuery.
	JobsRoute Route = "GET /v1/jobs"
	// JobRoute answers with a Job. With after=REVISION it first waits, for at most
	// LongPoll, until the job's revision is another.
	JobRoute Route = "GET /v1/jobs/{job}"
	// ExplainRoute answers with an Explanation.
	ExplainRoute Route = "GET /v1/jobs/{job}/explain"
	// CancelRoute answers with the Job. It leaves a finished job as it is.
	CancelRoute Route = "POST /v1/jobs/{job}/cancel"
	// LogsRoute takes task=N, attempt=N, offset=N, tail=N, timestamps=BOOL and wait=BOOL as in LogQuery,
	// and answers with a LogPage.
	LogsRoute Route = "GET /v1/jobs/{job}/logs"
	// EnvRoute answers with the job's schema.Environment, to those who may read its output.
	EnvRoute Route = "GET /v1/jobs/{job}/env"
	// NodesRoute answers with a list of Node, by name.
	NodesRoute Route = "GET /v1/nodes"
	// NodeRoute answers with a Node.
	NodeRoute Route = "GET /v1/nodes/{node}"
	// QueuesRoute answers with a list of Queue: each before its children, and siblings by name.
	QueuesRoute Route = "GET /v1/queues"
	// HistoryRoute answers with a list of at most HistoryPage Applied, newest first. With
	// before=VERSION it lists only older ones.
	HistoryRoute Route = "GET /v1/versions"
	// SpecRoute answers with a version's schema.Spec, the values of env included. Version 0 is the live one.
	SpecRoute Route = "GET /v1/versions/{version}/spec"
)

// LongPoll is the longest that a server holds a request that waits for news.
const LongPoll = 20 * time.Second

// MaxRequestBytes is the size of the largest request body.
const MaxRequestBytes = 128 << 20

// IdempotencyKey is a random text that a caller repeats when it retries a request, so
// that the request takes effect once. Each name and role has keys of its own.
type IdempotencyKey string
