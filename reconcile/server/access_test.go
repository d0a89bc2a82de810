package server

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/web"
	"github.com/clusterctl/clusterctl/schema"
)

// holding returns the harness as the holder of a token sees it.
func (h *harness) holding(token api.Token) *harness {
	return &harness{h.WithToken(token), h.t, h.server}
}

func (h *harness) grant(grant api.TokenGrant, lifetime schema.Duration) *harness {
	h.t.Helper()
	token, _, err := h.CreateToken(h.t.Context(), grant, lifetime)
	return h.holding(must(token, err)(h.t))
}

func (h *harness) as(role api.Role, name schema.UserName, groups ...schema.GroupName) *harness {
	h.t.Helper()
	return h.grant(api.TokenGrant{Role: role, Name: name, Groups: groups}, 0)
}

// admitted says who but an admin may call each route. It is written apart from the routes' own
// table, so that each new route and each change of rights is decided twice.
var admitted = map[api.Route]string{
	api.HealthRoute:  "none operator planner viewer user node join",
	api.StatusRoute:  "operator planner viewer user",
	api.JobsRoute:    "operator planner viewer user",
	api.JobRoute:     "operator planner viewer user",
	api.ExplainRoute: "operator planner viewer user",
	api.NodesRoute:   "operator planner viewer user",
	api.NodeRoute:    "operator planner viewer user",
	api.QueuesRoute:  "operator planner viewer user",
	api.HistoryRoute: "operator planner viewer user",

	api.EventsRoute:   "operator planner viewer user",
	api.NamesRoute:    "operator planner viewer user",
	api.UsageRoute:    "operator planner viewer user",
	api.WorkloadRoute: "operator planner viewer user",
	api.FleetRoute:    "operator planner viewer user",
	api.MetricsRoute:  "operator planner viewer user",
	api.OutputsRoute:  "operator planner viewer user",

	api.SensitiveOutputsRoute: "operator",

	api.DisabledUsersRoute: "",
	api.DisableUserRoute:   "",
	api.EnableUserRoute:    "",

	web.PageRoute:     "none operator planner viewer user node join",
	web.FileRoute:     "none operator planner viewer user node join",
	web.OverviewRoute: "operator planner viewer user",
	web.VersionRoute:  "operator planner viewer",
	web.JobsRoute:     "operator planner viewer user",
	web.JobRoute:      "operator planner viewer user",

	api.PlanRoute: "operator planner viewer",

	api.CancelMatchingRoute: "operator user",

	api.SubmitRoute: "operator user",
	api.DryRunRoute: "operator user",
	api.CancelRoute: "operator user",
	api.LogsRoute:   "operator user",
	api.StreamRoute: "operator user",
	api.SignalRoute: "operator user",
	api.EnvRoute:    "operator user",

	api.CancelTasksRoute:  "operator user",
	api.UpdateRoute:       "operator user",
	api.DryRunUpdateRoute: "operator user",
	api.RequeueRoute:      "operator user",
	api.RetryRoute:        "operator user",

	api.ApplyRoute:       "operator",
	api.SpecRoute:        "operator",
	api.SyncReportRoute:  "operator",
	api.DrainRoute:       "operator",
	api.DryRunDrainRoute: "operator",
	api.ResumeRoute:      "operator",
	api.RemoveRoute:      "operator",
	api.ClearRoute:       "operator",

	api.BackupRoute:       "",
	api.CreateTokenRoute:  "",
	api.TokensRoute:       "",
	api.RevokeTokensRoute: "",
	api.CARoute:           "",
	api.RotateCARoute:     "",
	api.FinishCARoute:     "",

	protocol.JoinRoute:        "node join",
	protocol.SyncRoute:        "node",
	protocol.LogRequestsRoute: "node",
	protocol.StreamRoute:      "node",
	protocol.LogAnswerRoute:   "node",
}

// knock returns the status of a request whose query is of no use, so that no route waits.
func (h *harness) knock(route api.Route, name string, token api.Token) int {
	h.t.Helper()
	method, path, _ := strings.Cut(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.TrimSuffix(string(route), "{$}"), name), " ")
	request := must(http.NewRequestWithContext(h.t.Context(), method, h.server.URL()+path+"?knock", nil))(h.t)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+string(token))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode
}

func TestEveryRouteWithEveryRoleAndWithNone(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	revoked := h.as(api.AdminRole, "gone").Token()
	h.revoke("gone")
	tokens := map[string][]api.Token{
		"admin": {adminToken},
		"none":  {"", "wrong", adminToken + "x", revoked, h.grant(api.TokenGrant{Role: api.AdminRole, Name: "late"}, 1).Token()},
	}
	for _, role := range holders {
		if role == api.TaskRole { // No one creates its tokens. The next test has its routes.
			continue
		}
		token := h.as(role, "x").Token()
		tokens[string(role)], tokens["none"] = append(tokens[string(role)], token), append(tokens["none"], api.Token(token.Hash()))
	}
	expect(t, len(admitted), len(routes))
	for _, route := range routes {
		roles, isDecided := admitted[route.pattern]
		if !isDecided {
			t.Errorf("this test does not say who may call %s", route.pattern)
		}
		for role, held := range tokens {
			want := http.StatusForbidden
			if role == "admin" || slices.Contains(strings.Fields(roles), role) {
				want = 0
			} else if role == "none" {
				want = http.StatusUnauthorized
			}
			for _, token := range held {
				got := h.knock(route.pattern, "x", token)
				if isRefused := got == http.StatusUnauthorized || got == http.StatusForbidden; got != want && (want != 0 || isRefused) {
					t.Errorf("%s as %s: status %d", route.pattern, role, got)
				}
			}
		}
		if slices.Contains(route.needs, api.NodeRole) {
			expect(t, h.knock(route.pattern, "another", tokens["node"][0]), http.StatusForbidden)
		}
	}
}

func TestATaskMayCallOnlyAUsersRoutesForJobs(t *testing.T) {
	for _, route := range routes {
		_, path, _ := strings.Cut(string(route.pattern), " ")
		isForJobs := strings.HasPrefix(path, "/v1/jobs") || route.pattern == api.DryRunRoute || route.pattern == api.CancelMatchingRoute
		isForPlanning := route.pattern == api.NodesRoute || route.pattern == api.QueuesRoute // These take can_submit.
		if slices.Contains(route.needs, api.TaskRole) && (!isForJobs && !isForPlanning || !slices.Contains(route.needs, api.UserRole)) {
			t.Errorf("a task may call %s", route.pattern)
		}
	}
}

func TestWhoLooksIntoAndCancelsWhichJob(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	ann, bob, operator := h.as(api.UserRole, "ann"), h.as(api.UserRole, "bob"), h.as(api.OperatorRole, "olga")
	const env = `, "env": {"KEY": "hush"}`
	h.apply(`"jobs": {"declared": {"command": ["x"]` + env + `}}`)
	ann.submit("anns", env)
	h.submit("admins", env)
	h.submit("for-ann", env+`, "user": "ann"`)
	for who, want := range map[*harness]string{h: "declared anns admins for-ann", operator: "declared anns", ann: "anns for-ann", bob: ""} {
		var open []string
		for _, job := range must(who.AllJobs(t.Context()))(t) {
			values, envErr := who.Env(t.Context(), client.ByID(job.ID))
			logsErr := errorOf(who.Logs(t.Context(), job.ID, api.LogQuery{}))
			if errors.Join(envErr, logsErr) == nil && values["KEY"] == "hush" {
				open = append(open, string(job.Name))
				continue
			}
			expectRefusal(t, envErr, api.Forbidden, string(job.Name))
			expectRefusal(t, logsErr, api.Forbidden, string(job.Name))
			if shown := fmt.Sprint(job, must(who.Explain(t.Context(), client.ByID(job.ID)))(t)); strings.Contains(shown, "hush") {
				t.Errorf("it is shown as %s", shown)
			}
		}
		expect(t, strings.Join(open, " "), want)
	}
	expectRefusal(t, errorOf(bob.Cancel(t.Context(), 2)), api.Forbidden, "not bob's")
	expectRefusal(t, errorOf(ann.Cancel(t.Context(), 1)), api.Forbidden, "not ann's")
	expect(t, must(ann.Cancel(t.Context(), 2))(t).Message, "cancelled by ann")
	expect(t, must(operator.Cancel(t.Context(), 3))(t).Message, "cancelled by olga")
	expect(t, h.states(), []string{"1 declared running", "2 anns cancelled", "3 admins cancelled", "4 for-ann running"})
}

func TestNamesAndKeysAreEachCallersOwn(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	ann, bob := h.as(api.UserRole, "ann"), h.as(api.UserRole, "bob")
	request := api.SubmitRequest{Jobs: []api.Submission{h.submission("train", "")}, Key: "same"}
	for _, who := range []*harness{ann, bob, h.as(api.UserRole, "ann")} {
		must(who.Submit(t.Context(), request))(t)
	}
	expect(t, h.states(), []string{"1 train pending", "2 train pending"})
	expect(t, []schema.UserName{ann.job("train").User, bob.job("train").User}, []schema.UserName{"ann", "bob"})
	expectRefusal(t, errorOf(h.Job(t.Context(), "train")), api.Conflict, "2 live jobs")
	must(ann.Cancel(t.Context(), 1))(t)
	expect(t, ann.job("train").ID, 1)
}

func TestWhoSubmitsWhere(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"cluster": {"default_queue": "nlp"}, "queues": {"open": {}, "research": {"submit": ["ann", "group:lab"]},
		"nlp": {"parent": "research"}, "own": {"parent": "research", "submit": ["cy"]}, "shut": {"parent": "research", "submit": []}}`)
	h = h.restart(unchanged)
	for who, want := range map[*harness]string{
		h.as(api.UserRole, "ann"): "open nlp", h.as(api.UserRole, "bob", "x", "lab"): "open nlp", h.as(api.UserRole, "cy"): "open own",
		h.as(api.UserRole, "lab", "ann"): "open", h.as(api.OperatorRole, "olga"): "open nlp own shut",
	} {
		var open []string
		for _, queue := range []string{"open", "", "own", "shut"} {
			jobs := []api.Submission{h.submission("", `, "queue": "`+queue+`"`)}
			dryErr := errorOf(who.DryRun(t.Context(), api.DryRunRequest{Jobs: jobs}))
			accepted, err := who.trySubmit(jobs...)
			if expect(t, dryErr, err); err == nil {
				open = append(open, string(accepted[0].Queue))
			} else {
				expectRefusal(t, err, api.Forbidden, "may not submit")
			}
		}
		expect(t, strings.Join(open, " "), want)
	}
	asRoot := h.submission("", `, "user": "root"`)
	ann := h.as(api.UserRole, "ann")
	expectRefusal(t, errorOf(ann.trySubmit(h.submission("", ""), asRoot)), api.Forbidden, "run as ann")
	expectRefusal(t, errorOf(ann.DryRun(t.Context(), api.DryRunRequest{Jobs: []api.Submission{asRoot}})), api.Forbidden, "run as ann")
	expect(t, must(h.as(api.OperatorRole, "olga").trySubmit(asRoot))(t)[0].User, "root")
}

func TestOnlyAnAdminsOwnWorkIsAnAdmins(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	operator := h.as(api.OperatorRole, "ada")
	const jobs = `"jobs": {"described": {"command": ["x"], "description": %q}, "kept": {"command": ["x"]},
		"replaced": {"command": [%[1]q]}, "steered": {"command": ["x"], "priority": %d}}`
	h.apply(fmt.Sprintf(jobs, "first", 1))
	operator.apply(fmt.Sprintf(jobs, "second", 2))
	h.apply(fmt.Sprintf(jobs, "second", 3))
	h.as(api.AdminRole, "al").submit("admins", "")
	operator.submit("operators", "")
	h.as(api.UserRole, "ada").submit("users", "")
	var byAdmin []schema.JobName
	for _, job := range h.stored().Jobs {
		if job.ByAdmin && !job.Finished() {
			byAdmin = append(byAdmin, job.Name)
		}
	}
	expect(t, byAdmin, []schema.JobName{"described", "kept", "admins"})
}

func TestLimitsForEachUser(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.apply(`"cluster": {"max_waiting_jobs": 2, "max_replicas": 3}, "jobs": {"declared": {"command": ["x"], "user": "ann", "replicas": 4, "resources": {"gpu": 1}}}`)
	ann, job := h.as(api.UserRole, "ann"), h.submission("", `, "resources": {"gpu": 1}`)
	isFull := func() {
		t.Helper()
		expectRefusal(t, errorOf(ann.trySubmit(job)), api.TooLarge, "max_waiting_jobs of 2, with 2 waiting")
		expectRefusal(t, errorOf(ann.DryRun(t.Context(), api.DryRunRequest{Jobs: []api.Submission{job}})), api.TooLarge, "max_waiting_jobs")
	}
	expectRefusal(t, errorOf(ann.trySubmit(h.submission("", `, "replicas": 4`))), api.Invalid, "max_replicas of 3")
	expectRefusal(t, errorOf(ann.trySubmit(job, job, job)), api.TooLarge, "max_waiting_jobs")
	first := must(ann.trySubmit(job, job))(t)
	waiting := must(ann.trySubmit(job))(t)
	isFull()
	h = h.restart(unchanged)
	ann = h.holding(ann.Token())
	isFull()
	for _, frees := range []api.Job{waiting[0], first[0]} { // One that waits, and one that makes another start.
		must(ann.Cancel(t.Context(), frees.ID))(t)
		must(ann.trySubmit(job))(t)
		isFull()
	}
	must(h.as(api.UserRole, "bob").trySubmit(job))(t)

	large := client.Request{Route: api.SubmitRoute, Body: strings.Repeat("x", maxUserRequestBytes)}
	inProcess := must(client.New(client.Options{Server: h.server.URL(), Token: ann.Token(), Transport: h.server.Transport()}))(t)
	expectRefusal(t, errorOf(client.Call[[]api.Job](t.Context(), inProcess, large)), api.TooLarge, "16 MiB")
}
