package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

type sampleRequest struct {
	route       api.Route
	query, body string
}

func sampleRequests(cluster api.ClusterID) []sampleRequest {
	const job = `{"command": ["x"], "resources": {"gpu": 1}, "port": {"http": {}}}`
	const spec = `"spec": {"queues": {"q": {"guarantee": {"gpu": "50%"}}}, "jobs": {"j": ` + job + `}}`
	version, _ := json.Marshal(protocol.Version)
	return []sampleRequest{
		{api.PlanRoute, "", `{` + spec + `, "replace": ["j"]}`},
		{api.ApplyRoute, "", `{"spec": {"cluster": {"name": "lab"}}, "basis": {"cluster_id": "` + string(cluster) + `", "time": "2026-01-02T03:04:05Z"}, "key": "k"}`},
		{api.ApplyRoute, "", `{"spec": null}`},
		{api.SubmitRoute, "", `{"jobs": [{"name": "n", "spec": ` + job + `}]}`},
		{api.DryRunRoute, "", `{"jobs": [{"spec": ` + job + `}]}`},
		{api.SyncReportRoute, "", `{"repo": "r", "ref": "main", "path": ".", "state": "fetch_failed", "interval": "1m"}`},
		{api.DrainRoute, "", `{"nodes": ["sim"], "evict": true, "reason": "r"}`},
		{api.DryRunDrainRoute, "", `{"hosts": ["s*", "n[1-3]"], "evict": true}`},
		{api.ResumeRoute, "", `{"nodes": ["sim"]}`},
		{api.ClearRoute, "", `{"node": "sim", "device": "0"}`},
		{api.LogsRoute, "task=0&attempt=1&offset=9223372036854775807&wait=false", ""},
		{api.JobsRoute, "all=%zz", ""},
		{api.HistoryRoute, "before=2", ""},
		{api.CreateTokenRoute, "", `{"name": "t", "role": "join", "hosts": ["n[1-3]"], "lifetime": "1d", "hash": "` + string(api.Token("t").Hash()) + `"}`},
		{api.RevokeTokensRoute, "", `{"tokens": ["t"], "all": true}`},
		{protocol.JoinRoute, "", `{"protocol": ` + string(version) + `, "agent": "a", "instance": "i", "credential": "` + string(api.Token("n").Hash()) + `"}`},
		{protocol.SyncRoute, "", `{"protocol": ` + string(version) + `, "agent": "a", "instance": "i", "sequence": 1, "faults": {"a": 1},
			"node": {"name": "n", "resources": {"cpu": 8}, "devices": [{"type": "gpu", "id": "a", "healthy": true}]},
			"attempts": [{"id": {"job": "1", "task": 0, "number": 1}, "exit": {"kind": "own", "code": 1, "at": "2026-01-02T03:04:05Z"}}]}`},
		{protocol.LogAnswerRoute, "", `{"id": "1", "page": {"chunks": [{"stream": "stdout", "data": "AA=="}]}}`},
	}
}

// FuzzRequest sends requests to any route of one running server. None may meet a bug, or leave
// a store that the next leader could not use.
func FuzzRequest(f *testing.F) {
	settings := Options{EtcdDir: f.TempDir(), Listen: "127.0.0.1:0", AdminToken: adminToken, AdminUser: "ada", SimulatedNodes: []schema.Node{gpuNode("sim", 4)}}
	server, err := Start(f.Context(), settings)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = server.Close() })
	state, err := server.store.Load(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	for _, sample := range sampleRequests(api.ClusterID(state.Cluster)) {
		f.Add(uint8(slices.IndexFunc(routes, func(known route) bool { return known.pattern == sample.route })), "n", sample.query, sample.body)
	}
	wildcard := regexp.MustCompile(`\{\w+\}`)
	f.Fuzz(func(t *testing.T, number uint8, name, query, body string) {
		method, path, _ := strings.Cut(string(routes[int(number)%len(routes)].pattern), " ")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // Some routes wait for news.
		defer cancel()
		path = wildcard.ReplaceAllLiteralString(path, url.PathEscape(name))
		request := must(http.NewRequestWithContext(ctx, method, server.URL()+path, strings.NewReader(body)))(t)
		request.URL.RawQuery = query
		request.Header.Set("Authorization", "Bearer "+adminToken)
		if response, err := server.Transport().RoundTrip(request); err == nil {
			checkAnswer(t, response)
			_ = response.Body.Close()
		}
		stored := must(server.store.Load(t.Context()))(t)
		if err := invariant.Check(stored.Snapshot(), invariant.Scope{}); err != nil {
			t.Error(err)
		}
	})
}

func checkAnswer(t *testing.T, response *http.Response) {
	t.Helper()
	answer := must(io.ReadAll(response.Body))(t)
	if response.StatusCode < http.StatusBadRequest {
		return
	}
	var refusal api.Error
	if json.Unmarshal(answer, &refusal) != nil || refusal.Code == api.Internal || refusal.Message == "" || statuses[refusal.Code] != response.StatusCode {
		t.Errorf("the answer is %s: %s", response.Status, answer)
	}
}

// FuzzAdvertisedURL sends nothing. What one server stores, the others must read as the same place.
func FuzzAdvertisedURL(f *testing.F) {
	for _, seed := range []string{"https://head-1:7640/", "http://[::1]:1", "https://0.0.0.0:7640", "https://a:b@c:1", "https://a:65536"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseAdvertised(text)
		if err != nil {
			return
		}
		if again, err := parseAdvertised(parsed.String()); err != nil || *again != *parsed || parsed.Port() == "" || strings.ContainsAny(parsed.String(), "@?# ") {
			t.Errorf("%q is stored as %s, and read as %v, %v", text, parsed, again, err)
		}
	})
}
