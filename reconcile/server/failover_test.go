package server

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/schema"
)

// wire carries TCP to one address, and can lose what it carries without closing anything.
type wire struct {
	address string
	target  atomic.Pointer[string]
	// losesRequests and losesAnswers are for each direction.
	losesRequests, losesAnswers atomic.Bool
	// sockets holds the near end of each connection.
	sockets sync.Map
}

func newWire(t *testing.T) *wire {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	w := &wire{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", *w.target.Load()); err != nil {
				_ = near.Close()
			} else {
				w.sockets.Store(near, nil)
				go carryUnless(&w.losesRequests, near, far)
				go carryUnless(&w.losesAnswers, far, near)
			}
		}
	}()
	return w
}

func carryUnless(loses *atomic.Bool, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for count, err := from.Read(buffer); err == nil; count, err = from.Read(buffer) {
		if !loses.Load() {
			_, _ = to.Write(buffer[:count])
		}
	}
	if _ = from.Close(); !loses.Load() {
		_ = to.Close()
	}
}

func (w *wire) leadTo(server *Server) { w.target.Store(new(server.place.bound.String())) }

func (w *wire) cut() {
	w.losesRequests.Store(true)
	w.losesAnswers.Store(true)
}

// mend also ends the connections, which have lost bytes.
func (w *wire) mend() {
	w.losesRequests.Store(false)
	w.losesAnswers.Store(false)
	for socket := range w.sockets.Range {
		_ = socket.(net.Conn).Close()
	}
}

// trustingToken is the admin's token as a data directory has it.
func trustingToken(server *Server) api.Token {
	_, fingerprint := server.CA()
	return server.options.AdminToken.Trusting(fingerprint)
}

func launch(t *testing.T, options Options) *harness {
	t.Helper()
	server := must(Start(t.Context(), options))(t)
	t.Cleanup(func() { _ = server.Close() })
	return &harness{Client: dialWith(t, trustingToken(server), server.URL()), t: t, server: server}
}

func dialWith(t *testing.T, token api.Token, urls ...string) *client.Client {
	return must(client.New(client.Options{Server: strings.Join(urls, ","), Token: token}))(t)
}

func expectFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestEachAdminTokenWorksOnlyAtItsOwnServer(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	external.TLS.OnLoopback = true
	first := launch(t, external)
	external.AdminToken, external.AdminUser = "another", "bob"
	second := launch(t, external)

	expect(t, second.submit("", "").User, "bob")
	expect(t, first.submit("", "").User, "ada")
	expectRefusal(t, errorOf(first.WithToken("another").Status(t.Context())), api.Unauthorized, "token")
	expectRefusal(t, errorOf(second.WithToken(adminToken).Status(t.Context())), api.Unauthorized, "token")

	within := must(client.New(client.Options{Server: "http://localhost", Token: "another", Transport: second.server.Transport()}))(t)
	expect(t, len(must(within.LiveJobs(t.Context()))(t)), 2)
}

func TestOnlyAServerOfTheClusterCanNameAnAdmin(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	first, second, foreign := launch(t, external), launch(t, external), launch(t, options(t))
	ask := func(transport http.RoundTripper, url string) (int, error) {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/v1/status", nil))(t)
		request.Header = http.Header{"Authorization": {"Bearer wrong"}, adminHeader: {"root"}, termHeader: {"1"}}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	for _, h := range []*harness{first, second} {
		expect(t, must(ask(http.DefaultTransport, h.server.URL()))(t), http.StatusUnauthorized)
	}
	secured := "https://" + first.server.place.bound.String()
	expect(t, must(ask(second.server.trust.Load().peers, secured))(t), http.StatusOK)
	expectFailure(t, errorOf(ask(foreign.server.trust.Load().peers, secured)), "unknown authority")
	for _, shown := range []func(*tls.CertificateRequestInfo) (*tls.Certificate, error){nil, certs.Forwarding(foreign.server.trust.Load().Current).GetClientCertificate} {
		config := certs.Forwarding(first.server.trust.Load().Current)
		config.GetClientCertificate = shown
		if status, err := ask(newPeerTransport(config), secured); err == nil {
			t.Errorf("a stranger passed for a server, and got %d", status)
		}
	}
}

func TestServersThatStartTogetherShareOneCA(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	var servers [3]*Server
	var failures [3]error
	var starts sync.WaitGroup
	for index := range servers {
		starts.Go(func() { servers[index], failures[index] = Start(t.Context(), external) })
	}
	starts.Wait()
	for index, server := range servers {
		must(server, failures[index])(t)
		t.Cleanup(func() { _ = server.Close() })
		expect(t, server.fingerprint(), servers[0].fingerprint())
	}
}

func TestWrongAdvertisedURLIsExplained(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	advertised := newWire(t)
	astray := external
	astray.AdvertiseURL = "http://" + advertised.address
	first, second, foreign := launch(t, astray), launch(t, external), launch(t, options(t))
	health := func() error { return errorOf(second.raw(string(api.HealthRoute), "", nil)) }

	advertised.leadTo(foreign.server)
	expectRefusal(t, health(), api.Unavailable, "check its --advertise-url")
	advertised.leadTo(second.server)
	expectRefusal(t, health(), api.Unavailable, "a server that does not lead answers there")
	advertised.leadTo(first.server)
	eventually(t, "it forwards", func() bool {
		second.server.trust.Load().peers.CloseIdleConnections()
		return health() == nil
	})
}

// The leader takes a submit, and its answer is lost. Then it loses etcd too.
func TestSubmitHappensOnceWhenTheLeaderIsCutOff(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t, gpuNode("n1", 1))
	toLeader := newWire(t)
	doomed, toEtcd := behindWire(t, external)
	doomed.AdvertiseURL = "http://" + toLeader.address
	first := launch(t, doomed)
	toLeader.leadTo(first.server)
	second := launch(t, external)
	watched := second.submit("watched", "")
	poll := meanwhile(t, func() (api.Job, error) { return second.JobAfter(t.Context(), watched.ID, watched.Revision) })

	toLeader.losesAnswers.Store(true)
	submit := meanwhile(t, func() ([]api.Job, error) { return second.trySubmit(second.submission("once", "")) })
	eventually(t, "the leader has the job", func() bool { return len(first.states()) == 2 })
	toLeader.cut()
	toEtcd.cut()

	expect(t, submit()[0].ID, 2)
	expect(t, poll().ID, watched.ID)
	expect(t, second.leads(), true)
	expect(t, second.states(), []string{"1 watched running", "2 once running"})
	first.awaitRefusal("cannot use etcd")
}

func TestStartOutlastsAnEtcdThatGoesAway(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t)
	// A leader that has died keeps the server from being ready until its lease has run out.
	dead := must(etcd.Grant(t.Context(), 2))(t).ID
	must(etcd.Put(t.Context(), "/clusterctl/leader", `{"format": 1}`, clientv3.WithLease(dead)))(t)
	external, toEtcd := behindWire(t, external)
	log, logged := io.Pipe()
	external.Logger = slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	started := meanwhile(t, func() (*Server, error) {
		defer func() { _ = logged.Close() }()
		return Start(t.Context(), external)
	})
	eventually(t, "it stands for election", func() bool { return len(must(etcd.Leases(t.Context()))(t).Leases) == 2 })
	toEtcd.cut()
	if line, _ := bufio.NewReader(log).ReadString('\n'); !strings.Contains(line, "keeps trying") {
		t.Errorf("it logged %q", line)
	}
	_ = log.Close()
	toEtcd.mend()
	expect(t, started().Close(), nil)
}

func TestForwardedRequestEndsWhenTheLeaderChanges(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t)
	first, second := launch(t, external), launch(t, external)
	// The body never ends, so only the change can end the request.
	body, feed := io.Pipe()
	defer func() { _ = feed.Close() }()
	answer := meanwhile(t, func() (*recorder, error) {
		request := httptest.NewRequest(http.MethodPost, "/v1/jobs", body)
		request.Header.Set("Authorization", "Bearer "+adminToken)
		recorded := &recorder{header: http.Header{}}
		return recorded, transport{second.server.handler}.serve(recorded, request)
	})
	must(feed.Write([]byte("{")))(t)
	must(etcd.Delete(t.Context(), "/clusterctl/leader"))(t)
	response := answer()
	expect(t, response.status, http.StatusServiceUnavailable)
	expect(t, response.header.Get("Retry-After"), "0")
	expect(t, first.submit("", "").ID, 1)
}

func TestClientLeavesASilentServerInALongPoll(t *testing.T) {
	t.Parallel()
	for scheme, secure := range map[string]bool{"http": false, "https": true} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			given, near := options(t), newWire(t)
			given.TLS.OnLoopback = secure
			h := launch(t, given)
			near.leadTo(h.server)
			cluster := dialWith(t, trustingToken(h.server), scheme+"://"+near.address, h.server.URL())
			job := must(cluster.Submit(t.Context(), api.SubmitRequest{Jobs: []api.Submission{h.submission("", "")}}))(t)[0]
			near.cut()
			// A Call has no time limit, so only a ping can end it.
			_, err := client.Call[api.Job](t.Context(), cluster, client.Request{Route: api.JobRoute, Name: "1", Query: map[string][]string{"after": {string(job.Revision)}}})
			if !client.IsTemporary(err) || errors.As(err, new(*api.Error)) {
				t.Errorf("the call ended with %v", err)
			}
			for range 2 {
				expect(t, must(client.Call[api.Job](t.Context(), cluster, client.Request{Route: api.JobRoute, Name: "1"}))(t).State, schema.JobPending)
			}
		})
	}
}
