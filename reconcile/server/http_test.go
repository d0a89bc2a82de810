package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// raw sends a request as it is, and returns the answer's body or its refusal.
func (h *harness) raw(line, token string, body io.Reader) (string, error) {
	h.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(h.t.Context(), method, h.server.URL()+path, body))(h.t)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer := must(io.ReadAll(response.Body))(h.t)
	if response.StatusCode == http.StatusOK {
		return string(answer), nil
	}
	refusal := new(api.Error)
	expect(h.t, json.Unmarshal(answer, refusal), nil)
	expect(h.t, response.StatusCode, statuses[refusal.Code])
	return "", refusal
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	before := h.stored()
	const job = `{"spec": {"command": ["x"]}}`
	for _, test := range []struct {
		line, body string
		code       api.ErrorCode
		text       string
	}{
		{"GET /v2/jobs", "", api.NotFound, "no route"},
		{"DELETE /v1/jobs", "", api.NotFound, "no route"},
		{"GET /v1/jobs?all=maybe", "", api.Invalid, "true or false"},
		{"GET /v1/jobs?colour=a", "", api.Invalid, `no parameter "colour"`},
		{"GET /v1/jobs?queue=a", "", api.NotFound, `no queue "a"`},
		{"GET /v1/usage?user=ann&user=bob", "", api.Invalid, "user is given more than once"},
		{"GET /v1/usage?user=", "", api.Invalid, "user is empty"},
		{"GET /v1/jobs/1/logs?task=-1", "", api.Invalid, "whole number"},
		{"GET /v1/jobs/%1b", "", api.NotFound, `no job "\x1b"`},
		{"GET /v1/nodes/n9", "", api.NotFound, "no node"},
		{"POST /v1/plan", "", api.Invalid, "JSON"},
		{"POST /v1/plan", "{}", api.Invalid, "no spec"},
		{"POST /v1/plan", `{"spec": {}} {}`, api.Invalid, "after top-level value"},
		{"POST /v1/plan", `{"spec": {}, "force": true}`, api.Invalid, `"force"`},
		{"POST /v1/plan", `{"spec": {"queues": {"q": {"wieght": 1}}}}`, api.Invalid, `"wieght"`},
		{"POST /v1/plan", `{"spec": {"queues": {"q": {"parent": "q"}}}}`, api.Invalid, "queue.q"},
		{"POST /v1/plan", strings.Repeat("[", 1<<16), api.Invalid, "depth"},
		{"POST /v1/apply", `{"spec": {"queues": {"q": {}}}}`, api.Invalid, "basis"},
		{"POST /v1/apply", `{"spec": {}, "message": "` + strings.Repeat("m", 5000) + `"}`, api.TooLarge, "message"},
		{"POST /v1/jobs", `{"jobs": []}`, api.Invalid, "no job"},
		{"POST /v1/jobs", `{"jobs": [{}]}`, api.Invalid, "command"},
		{"POST /v1/jobs", `{"jobs": [` + job + `], "key": "` + strings.Repeat("k", 200) + `"}`, api.TooLarge, "key"},
		{"POST /v1/jobs", `{"jobs": [` + strings.Repeat("{},", 10_000) + job + `]}`, api.TooLarge, "at most 10000 jobs"},
		{"POST /v1/jobs", `{"jobs": [{"spec": {"command": ["` + strings.Repeat("<", 200_000) + `"]}}]}`, api.TooLarge, "limit"},
		{"POST /v1/agent/nodes/n1/sync", `{"protocol": 99}`, api.Invalid, "protocol 99"},
		{"POST /v1/agent/nodes/n1/sync", `{"protocol": 2}`, api.Invalid, "agent's id"},
		{"POST /v1/agent/nodes/n1/sync", `{"protocol": 2, "agent": "a", "node": {"name": "n2"}}`, api.Invalid, "in its path"},
		{"POST /v1/agent/nodes/n1/sync", `{"protocol": 2, "agent": "a", "node": {"name": "n1", "resources": {"gpu": 1}}}`, api.Invalid, "devices"},
		{"POST /v1/agent/nodes/n1/sync", `{"protocol": 2, "agent": "a", "attempts": [{"exit": {"kind": "odd"}}]}`, api.Invalid, "kind of exit"},
		{"POST /v1/agent/nodes/n1/sync", `{"protocol": 2, "agent": "a", "cluster": "other"}`, api.Conflict, "another cluster"},
	} {
		expectRefusal(t, errorOf(h.raw(test.line, adminToken, strings.NewReader(test.body))), test.code, test.text)
	}
	expect(t, h.stored(), before)
}

func TestBodyBeyondItsLimit(t *testing.T) {
	serve := exchange(1<<20, func(*call, string) (string, error) { return "taken", nil })
	body := `"` + strings.Repeat("x", 1<<20) + `"`
	for _, reader := range []io.Reader{strings.NewReader(body), io.MultiReader(strings.NewReader(body))} { // With a length, and without.
		request := must(http.NewRequest(http.MethodPost, "/", reader))(t)
		expectRefusal(t, errorOf(serve(&call{Request: request})), api.TooLarge, "1 MiB")
	}
}

func TestRequestThatBreaksOffMayBeSentAgain(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	connection := must(net.Dial("tcp", strings.TrimPrefix(h.server.URL(), "http://")))(t)
	defer func() { _ = connection.Close() }()
	must(fmt.Fprintf(connection, "POST /v1/agent/nodes/n1/sync HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\n{", adminToken))(t)
	expect(t, connection.(*net.TCPConn).CloseWrite(), nil)
	if answer := string(must(io.ReadAll(connection))(t)); !strings.Contains(answer, `"code":"unavailable"`) {
		t.Errorf("the answer is %s", answer)
	}
}

func TestPanicIsAnInternalError(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	request := must(http.NewRequest(http.MethodGet, "/", nil))(t)
	body, err := h.server.serve(route{"GET /", anyone, func(*call) ([]byte, error) { panic("oops") }}, httptest.NewRecorder(), request)
	answer := &recorder{header: http.Header{}}
	h.server.respond(answer, body, err)
	expect(t, answer.status, http.StatusInternalServerError)
	expect(t, answer.String(), `{"code":"internal","message":"a bug in the server: oops"}`+"\n")
}

func TestAnswersHoldNoNullCollection(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	check := func(paths ...string) {
		for _, path := range paths {
			body := must(h.raw("GET /v1/"+path, adminToken, nil))(t)
			if strings.Contains(strings.NewReplacer(`"exit_code":null`, "", `"sync":null`, "").Replace(body), "null") {
				t.Errorf("%s: %s", path, body)
			}
		}
	}
	check("status", "jobs", "nodes", "queues")
	h.join(gpuNode("n1", 0))
	h.join(gpuNode("n2", 1))
	h.submit("", "")
	h.submit("", `, "resources": {"gpu": 4}`)
	check("status", "jobs", "nodes", "queues", "jobs/1/explain", "jobs/2/explain")
}

func TestStartRefuses(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Options){
		"needs the port":                   func(o *Options) { o.AdvertiseURL = "https://head-1" },
		"names no machine":                 func(o *Options) { o.AdvertiseURL = "https://0.0.0.0:7640" },
		"takes one URL":                    func(o *Options) { o.AdvertiseURL = "head-1:7640" },
		"cannot hold the name":             func(o *Options) { o.TLS = TLS{OnLoopback: true, Names: []string{"head-1:7640"}} },
		"it needs --tls":                   func(o *Options) { o.TLS.Names = []string{"head-1"} },
		"cannot read the certificate":      func(o *Options) { o.TLS = TLS{CertFile: "none.pem", KeyFile: "none.key"} },
		"write a host and a port":          func(o *Options) { o.Listen = "7640" },
		"needs an admin token":             func(o *Options) { o.AdminToken = "" },
		"two simulated nodes are named n1": func(o *Options) { o.SimulatedNodes = []schema.Node{gpuNode("n1", 0), gpuNode("n1", 1)} },
		"is not a name":                    func(o *Options) { o.SimulatedNodes = []schema.Node{gpuNode("n 1", 0)} },
		"need a server that listens":       func(o *Options) { o.Listen, o.SimulatedNodes = "", []schema.Node{gpuNode("n1", 0)} },
	} {
		refused := options(t)
		change(&refused)
		if server, err := Start(t.Context(), refused); err == nil {
			t.Errorf("it started, and should have said %q (%v)", want, server.Close())
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
