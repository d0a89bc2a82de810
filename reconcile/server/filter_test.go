package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const filteredQueues = `"queues": {"other": {}, "research": {}, "nlp": {"parent": "research", "admins": ["nina"]}}`

func (h *harness) expectListed(query api.JobQuery, want string) {
	h.t.Helper()
	var ids []schema.JobID
	for _, job := range must(h.Jobs(h.t.Context(), query))(h.t) {
		ids = append(ids, job.ID)
	}
	if got := fmt.Sprint(ids); got != want {
		h.t.Errorf("%+v lists %s, want %s", query, got, want)
	}
}

func TestFiltersChooseJobs(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.apply(filteredQueues)
	ann, bob := h.as(api.UserRole, "ann"), h.as(api.UserRole, "bob")
	const gpu = `, "resources": {"gpu": 1}`
	must(h.Cancel(t.Context(), ann.submit("", `, "queue": "nlp"`+gpu).ID))(t)
	bob.submit("", `, "queue": "other"`+gpu)
	third := ann.submit("", `, "queue": "nlp"`+gpu)
	bob.submit("", `, "queue": "nlp"`+gpu)

	for want, filters := range map[string][]api.JobFilter{
		"[2 3 4]": {{}},
		"[3]":     {{Mine: true}, {User: "ann"}},
		"[3 4]":   {{Queue: "nlp"}, {Queue: "research"}, {States: []schema.JobState{schema.JobPending}}, {Since: third.SubmittedAt}},
		"[2]":     {{Node: "n1"}, {User: "bob", Queue: "other"}},
		"[1 2]":   {{States: []schema.JobState{schema.JobCancelled, schema.JobRunning}}, {Node: "n1", Since: third.SubmittedAt.Add(-time.Hour)}},
		"[]":      {{User: "nobody"}, {Mine: true, Queue: "other"}},
	} {
		for _, filter := range filters {
			ann.expectListed(api.JobQuery{JobFilter: filter}, want)
		}
	}
	ann.expectListed(api.JobQuery{JobFilter: api.JobFilter{Mine: true}, All: true}, "[1 3]")
	ann.expectListed(api.JobQuery{JobFilter: api.JobFilter{LiveSince: third.SubmittedAt.Add(-time.Hour)}}, "[1 2 3 4]")
	ann.expectListed(api.JobQuery{JobFilter: api.JobFilter{LiveSince: third.SubmittedAt.Add(time.Hour)}}, "[2 3 4]")
	for message, filter := range map[string]api.JobFilter{`no queue "npl"`: {Queue: "npl"}, `no node "n2"`: {Node: "n2"}} {
		expectRefusal(t, errorOf(ann.Jobs(t.Context(), api.JobQuery{JobFilter: filter})), api.NotFound, message)
		expectRefusal(t, errorOf(ann.CancelMatching(t.Context(), api.CancelRequest{Filter: filter})), api.NotFound, message)
	}
	for message, filter := range map[string]api.JobFilter{`no state "done"`: {States: []schema.JobState{"done"}}, "not both": {Mine: true, User: "bob"}} {
		expectRefusal(t, errorOf(ann.Jobs(t.Context(), api.JobQuery{JobFilter: filter})), api.Invalid, message)
	}
}

func TestACancelByFilterTakesOnlyWhatTheCallerMayAndMeans(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(filteredQueues + `, "jobs": {"web": {"queue": "nlp", "user": "ann", "command": ["serve"]}}`)
	ann, bob, nina := h.as(api.UserRole, "ann"), h.as(api.UserRole, "bob"), h.as(api.UserRole, "nina")
	for _, user := range []*harness{ann, bob} {
		user.submit("", `, "queue": "nlp"`)
		user.submit("", `, "queue": "other"`)
	}
	pending := api.JobFilter{States: []schema.JobState{schema.JobPending}}
	expectRefusal(t, errorOf(h.CancelMatching(t.Context(), api.CancelRequest{AllUsers: true})), api.Invalid, "no condition")
	expectRefusal(t, errorOf(h.CancelMatching(t.Context(), api.CancelRequest{Filter: pending})), api.Conflict, "other users have 4 of the 4 jobs")
	expectRefusal(t, errorOf(nina.CancelMatching(t.Context(), api.CancelRequest{Filter: pending})), api.Conflict, "other users have 2 of the 2 jobs")
	h.expectListed(api.JobQuery{}, "[1 2 3 4 5]")

	request := api.CancelRequest{Filter: pending, Key: "once"}
	expect(t, must(ann.CancelMatching(t.Context(), request))(t), api.CancelResult{Cancelled: []schema.JobID{2, 3}, Forbidden: 2, Declared: 1})
	ann.submit("", `, "queue": "other"`)
	expect(t, must(ann.CancelMatching(t.Context(), request))(t), api.CancelResult{Cancelled: []schema.JobID{}, Repeated: true})

	expect(t, must(nina.CancelMatching(t.Context(), api.CancelRequest{Filter: pending, AllUsers: true}))(t),
		api.CancelResult{Cancelled: []schema.JobID{4}, Forbidden: 2, Declared: 1})
	expect(t, h.job("4").Message, "cancelled by nina, an admin of queue nlp")
	expect(t, must(h.CancelMatching(t.Context(), api.CancelRequest{Filter: api.JobFilter{User: "bob"}}))(t).Cancelled, []schema.JobID{5})
	h.expectListed(api.JobQuery{}, "[1 6]")
}

func TestAJobShowsItsLimitItsFilesAndWhatItUsed(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	machine := gpuNode("n1", 1)
	machine.Features = schema.Features()
	node := h.join(machine)
	ann := h.as(api.UserRole, "ann")
	ann.submit("j", `, "time_limit": "1h", "workdir": "/w", "output": "o", "error": "e"`)
	assigned := node.sync().Assignments[0]
	expect(t, assigned.Output+assigned.Error, "oe")
	own, others := ann.job("j"), h.as(api.UserRole, "bob").job("j")
	expect(t, own.Workdir+own.Output+own.Error, "/woe")
	expect(t, others.Workdir+others.Output+others.Error, "")
	expect(t, own.TimeLimit, schema.Duration(time.Hour))
	expect(t, own.Tasks[0].Deadline.Sub(assigned.PlacedAt).Round(time.Second), time.Hour)

	report := exited(assigned.ID, schema.ExitOwn, 0)
	report.Exit.Used.GPUUtilization = new(1.5)
	expectRefusal(t, errorOf(node.trySync(report)), api.Invalid, "utilization above 1")
	report.Exit.Used = schema.Consumption{CPUSeconds: new(2.5), GPUUtilization: new(0.0)}
	node.sync(report)
	expect(t, h.restart(func(*Options) {}).job("j").Tasks[0].Used, report.Exit.Used)
}

func TestLogsFailAtOnceWhereTheNodeCannotServeThem(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	old := gpuNode("n1", 0)
	old.Features = nil
	node := h.join(old)
	h.submit("", "")
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{Tail: new(0)})), api.Invalid, "n1 is too old")
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{Timestamps: true})), api.Invalid, "n1 is too old")
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{Tail: new(1), Offset: 1})), api.Invalid, "not both")
	began := time.Now()
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{})), api.Unavailable, "n1, whose agent does not answer")
	if waited := time.Since(began); waited > api.LongPoll/2 {
		t.Errorf("the refusal took %s", waited)
	}
	node.report.Leaving = true
	node.sync()
	expectRefusal(t, errorOf(h.Logs(t.Context(), 1, api.LogQuery{})), api.Unavailable, "n1, whose agent has stopped")
}
