package server

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func TestHistoryKeepsCommitsCountsAndSpecs(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	expect(t, must(h.History(t.Context()))(t), []api.Applied{})
	expect(t, must(h.Spec(t.Context(), 0))(t), schema.NewSpec())
	expectRefusal(t, errorOf(h.Spec(t.Context(), 1)), api.NotFound, "nothing has been applied")

	h.apply(`"placements": {"a": {}, "b": {}}, "jobs": {"j": {"command": ["a"], "env": {"KEY": "secret"}}}`)
	first := must(h.Spec(t.Context(), 0))(t)
	expect(t, first.Jobs["j"].Env["KEY"], "secret")

	_, request := h.plan(`"placements": {"a": {"same": "rack"}}, "jobs": {"j": {"command": ["b"]}}`)
	hash := strings.Repeat("0a", 20)
	for _, malformed := range []string{"main", hash[:12], strings.ToUpper(hash), hash + "\n", hash + "+", "+dirty"} {
		request.Commit = api.GitCommit(malformed)
		expectRefusal(t, errorOf(h.Apply(t.Context(), request)), api.Invalid, "is not a git commit")
	}
	request.Commit, request.Message = api.GitCommit(hash+"+dirty"), "why"
	must(h.Apply(t.Context(), request))(t)

	h = h.restart(func(options *Options) { options.Listen, options.SimulatedNodes = "", nil })
	history, status := must(h.History(t.Context()))(t), must(h.Status(t.Context()))(t)
	expect(t, history, []api.Applied{
		{Version: 2, AppliedAt: status.AppliedAt, AppliedBy: "ada", Message: "why", Commit: request.Commit, Added: 1, Changed: 1, Destroyed: 2},
		{Version: 1, AppliedAt: history[1].AppliedAt, AppliedBy: "ada", Added: 3},
	})
	expect(t, status.Commit, request.Commit)
	expect(t, must(h.Spec(t.Context(), 1))(t), first)
	expectRefusal(t, errorOf(h.Spec(t.Context(), 3)), api.NotFound, "the newest is 2")
	expectRefusal(t, errorOf(h.Spec(t.Context(), -1)), api.Invalid, "whole number")
}

func TestHistoryComesInPages(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	const versions = api.HistoryPage + 1
	for number := range versions {
		h.apply(fmt.Sprintf(`"cluster": {"description": "%d"}`, number+1))
	}
	for before, want := range map[string]int{"0": api.HistoryPage, "1": 0, "3": 2, "999": api.HistoryPage} {
		request := client.Request{Route: api.HistoryRoute, Query: url.Values{"before": {before}}}
		expect(t, len(must(client.Call[[]api.Applied](t.Context(), h.Client, request))(t)), want)
	}
	history := must(h.History(t.Context()))(t)
	expect(t, len(history), versions)
	for index, applied := range history {
		expect(t, applied.Version, schema.Version(versions-index))
	}
	expect(t, must(h.Spec(t.Context(), 10))(t).Cluster.Description, "10")
}
