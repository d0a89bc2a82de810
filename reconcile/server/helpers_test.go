package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

const adminToken = "the-admin's-token"

func must[Value any](value Value, err error) func(*testing.T) Value {
	return func(t *testing.T) Value {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func errorOf[Value any](_ Value, err error) error { return err }

func expect[Value any](t *testing.T, got, want Value) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func expectRefusal(t *testing.T, err error, code api.ErrorCode, text string) {
	t.Helper()
	if refusal, refused := errors.AsType[*api.Error](err); !refused || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// harness is a running server and an admin's client for it.
type harness struct {
	*client.Client
	t      *testing.T
	server *Server
}

func options(t *testing.T, simulated ...schema.Node) Options {
	return Options{EtcdDir: t.TempDir(), Listen: "127.0.0.1:0", AdminToken: adminToken, AdminUser: "ada", SimulatedNodes: simulated}
}

func start(t *testing.T, options Options) *harness {
	t.Helper()
	server := must(Start(t.Context(), options))(t)
	t.Cleanup(func() { _ = server.Close() })
	reach := client.Options{Server: server.URL(), Token: adminToken}
	if options.Listen == "" {
		reach.Server, reach.Transport = "http://local", server.Transport()
	}
	return &harness{must(client.New(reach))(t), t, server}
}

func (h *harness) restart(change func(*Options)) *harness {
	h.t.Helper()
	expect(h.t, h.server.Close(), nil)
	options := h.server.options
	change(&options)
	return start(h.t, options)
}

func unchanged(*Options) {}

func (h *harness) stored() *store.State { return must(h.server.store.Load(h.t.Context()))(h.t) }

// spec reads the members of a spec's JSON.
func (h *harness) spec(members string) *schema.Spec {
	h.t.Helper()
	spec := new(schema.Spec)
	return must(spec, json.Unmarshal([]byte("{"+members+"}"), spec))(h.t)
}

func (h *harness) plan(members string, replace ...schema.JobName) (api.Plan, api.ApplyRequest) {
	h.t.Helper()
	request := api.PlanRequest{Spec: h.spec(members), Replace: replace}
	plan := must(h.Plan(h.t.Context(), request))(h.t)
	return plan, api.ApplyRequest{PlanRequest: request, Basis: plan.Basis}
}

func (h *harness) apply(members string, replace ...schema.JobName) schema.Version {
	h.t.Helper()
	_, request := h.plan(members, replace...)
	return must(h.Apply(h.t.Context(), request))(h.t).Version
}

// submission reads the members of a job's JSON that follow its command.
func (h *harness) submission(name schema.JobName, members string) api.Submission {
	h.t.Helper()
	submission := api.Submission{Name: name}
	expect(h.t, json.Unmarshal([]byte(`{"command": ["work"]`+members+`}`), &submission.Spec), nil)
	return submission
}

func (h *harness) trySubmit(submissions ...api.Submission) ([]api.Job, error) {
	return h.Submit(h.t.Context(), api.SubmitRequest{Jobs: submissions})
}

func (h *harness) submit(name schema.JobName, members string) api.Job {
	h.t.Helper()
	return must(h.trySubmit(h.submission(name, members)))(h.t)[0]
}

func (h *harness) job(reference client.JobRef) api.Job {
	h.t.Helper()
	return must(h.Job(h.t.Context(), reference))(h.t)
}

func (h *harness) node(name schema.NodeName) api.Node {
	h.t.Helper()
	return must(h.Node(h.t.Context(), name))(h.t)
}

// states has an entry such as "1 train running" for each job.
func (h *harness) states() []string {
	h.t.Helper()
	var states []string
	for _, job := range must(h.AllJobs(h.t.Context()))(h.t) {
		states = append(states, fmt.Sprint(job.ID, " ", job.Name, " ", job.State))
	}
	return states
}

func gpuNode(name schema.NodeName, gpus int) schema.Node {
	node := schema.Node{Name: name, Address: string(name) + ".test", Resources: schema.Amount{schema.CPU: 64_000, schema.Memory: 1 << 40}}
	for index := range gpus {
		id := schema.DeviceID(fmt.Sprintf("GPU-%s-%d", name, index))
		node.Devices = append(node.Devices, schema.Device{Type: schema.GPU, ID: id, Index: index, Healthy: true})
	}
	return node
}

// agent speaks an agent's side of the protocol, one report at a time.
type agent struct {
	*harness
	name   schema.NodeName
	report protocol.Report
}

func (h *harness) agent(id protocol.AgentID, node schema.Node) *agent {
	return &agent{h, node.Name, protocol.Report{Identity: protocol.Identity{Protocol: protocol.Version, Agent: id}, Node: &node}}
}

func (h *harness) join(node schema.Node) *agent {
	h.t.Helper()
	joined := h.agent(protocol.AgentID("agent-of-"+node.Name), node)
	joined.sync()
	return joined
}

func (a *agent) send(report protocol.Report) (protocol.Orders, error) {
	return client.Call[protocol.Orders](a.t.Context(), a.Client, client.Request{Route: protocol.SyncRoute, Name: string(a.name), Body: report})
}

func (a *agent) trySync(attempts ...protocol.AttemptReport) (protocol.Orders, error) {
	a.report.Sequence++
	a.report.Attempts = attempts
	return a.send(a.report)
}

func (a *agent) sync(attempts ...protocol.AttemptReport) protocol.Orders {
	a.t.Helper()
	return must(a.trySync(attempts...))(a.t)
}

func running(id schema.AttemptID) protocol.AttemptReport {
	return protocol.AttemptReport{ID: id, StartedAt: time.Now()}
}

func exited(id schema.AttemptID, kind schema.ExitKind, code int) protocol.AttemptReport {
	return protocol.AttemptReport{ID: id, StartedAt: time.Now(), Exit: &schema.Exit{Kind: kind, Code: code, At: time.Now()}}
}

// meanwhile starts a call, and returns the function that waits for its result.
func meanwhile[Value any](t *testing.T, call func() (Value, error)) func() Value {
	var value Value
	failed := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		failed <- err
	}()
	return func() Value {
		t.Helper()
		err := <-failed
		return must(value, err)(t)
	}
}
