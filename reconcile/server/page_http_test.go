package server

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/web"
	"github.com/clusterctl/clusterctl/schema"
)

func TestPageIsServedWithNoLeaderAndUnderItsPolicy(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.server.leader.Store(nil)
	for path, kind := range map[string]string{"/": "text/html", "/ui/static/app.js": "text/javascript", "/ui/static/base.css": "text/css"} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, h.server.URL()+path, nil))(t)
		request.Header.Set("Authorization", "Bearer wrong")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, len(must(io.ReadAll(response.Body))(t)) > 0, true)
		expect(t, response.Body.Close(), nil)
		header := response.Header
		expect(t, []string{response.Status, header.Get("Content-Type"), header.Get("X-Content-Type-Options")}, []string{"200 OK", kind + "; charset=utf-8", "nosniff"})
		policy := header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %s", path, policy)
		}
	}
	for _, name := range []string{"none.js", "index.html", "..%2Fstatic%2Fapp.js"} {
		expectRefusal(t, errorOf(h.raw("GET /ui/static/"+name, "", nil)), api.NotFound, "no file")
	}
}

func TestPageAnswersAreBoundedAndHoldNoEnv(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.submit("wide", `, "replicas": 150, "resources": {"cpu": 0.1}, "env": {"KEY": "hush"}, "command": ["`+strings.Repeat("é", 50_000)+`"]`)
	must(h.trySubmit(slices.Repeat([]api.Submission{h.submission("", `, "resources": {"gpu": 1}`)}, 29)...))(t)

	var page web.JobPage
	var job web.Job
	listed := must(h.raw("GET /ui/data/jobs?page=99", adminToken, nil))(t)
	detailed := must(h.raw("GET /ui/data/jobs/1", adminToken, nil))(t)
	expect(t, json.Unmarshal([]byte(listed), &page), nil)
	expect(t, json.Unmarshal([]byte(detailed), &job), nil)
	expect(t, []int{page.Page, page.Total, len(page.Jobs), page.Stages["running"], page.Reasons[schema.ReasonResources]}, []int{1, 30, 5, 2, 28})
	expect(t, page.Jobs[4].CommandLine, strings.Repeat("é", 500)+"…")
	expect(t, []int{job.Running, job.TaskStates[schema.TaskRunning], len(job.Tasks), len([]rune(job.CommandLine))}, []int{150, 150, 100, 20_001})
	expect(t, strings.Contains(listed+detailed+must(h.raw("GET /ui/data/overview", adminToken, nil))(t), "hush"), false)

	for query, cause := range map[string]string{"jobs?stage=odd": "no stage", "jobs?page=-1": "whole number", "overview?x": "no parameter"} {
		expectRefusal(t, errorOf(h.raw("GET /ui/data/"+query, adminToken, nil)), api.Invalid, cause)
	}
	expectRefusal(t, errorOf(h.raw("GET /ui/data/jobs/99", adminToken, nil)), api.NotFound, "no job")
}

func TestSummaryAgreesWithTheAPI(t *testing.T) {
	t.Parallel()
	h := startMixedCluster(t)
	eventually(t, "a node is lost", func() bool { return h.node("gone").State == schema.NodeLost })
	must(h.trySubmit(slices.Repeat([]api.Submission{h.submission("", `, "queue": "batch", "resources": {"gpu": 2}`)}, 3000)...))(t)
	h.drain(api.DrainRequest{}, "a")
	summary := must(h.server.leader.Load().Summary(t.Context()))(t)
	expect(t, summary.Status, must(h.Status(t.Context()))(t))
	expect(t, summary.Capacities[""][schema.GPU], 5*schema.Whole) // What runs on the draining node counts.
	expect(t, summary.Capacities["apart"][schema.GPU], schema.Whole)
	jobs := must(h.AllJobs(t.Context()))(t)
	expect(t, len(summary.Jobs), len(jobs))
	for index, brief := range summary.Jobs {
		if job := jobs[len(jobs)-1-index]; brief.ID != job.ID || brief.State != job.State || brief.Reason != job.Reason || brief.Message != job.Message {
			t.Fatalf("the summary has %+v for %+v", brief, job)
		}
	}
}
