package server

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

const notFromTheCA = "not from the CA that the token names"

func (h *harness) tokenFor(role api.Role, name schema.UserName) api.Token {
	h.t.Helper()
	return h.as(role, name).Token()
}

// oldTrust names the tokens and jobs that the CA's status lists.
func (h *harness) oldTrust() (names []string) {
	h.t.Helper()
	status := must(h.CA(h.t.Context()))(h.t)
	for _, token := range status.OldTokens {
		names = append(names, string(token.Name))
	}
	for _, job := range status.OldJobs {
		names = append(names, string(job.Name))
	}
	return names
}

// callWithFile calls a server as curl does, with a file of CAs.
func callWithFile(t *testing.T, certificates []byte, url string) error {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(certificates)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/healthz", nil))(t)
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestARotationOutlastsARestartAndARestore(t *testing.T) {
	t.Parallel()
	given := options(t)
	given.TLS.OnLoopback = true
	h := launch(t, given)
	ann, bob := h.tokenFor(api.UserRole, "ann"), h.tokenFor(api.UserRole, "bob")
	oldFile, _ := h.server.CA()
	oldKey := h.stored().Authority.Key
	expectRefusal(t, errorOf(h.FinishCA(t.Context(), true)), api.Conflict, "no rotation")

	next := must(h.RotateCA(t.Context()))(t).Fingerprint
	expectRefusal(t, errorOf(h.RotateCA(t.Context())), api.Conflict, "has not ended")
	_, named := h.tokenFor(api.UserRole, "cy").Split()
	expect(t, named, next)
	// A client that has followed the rotation stays listed until its token has been changed.
	follower := dialWith(t, ann, h.server.URL())
	must(follower.Status(t.Context()))(t)
	must(follower.Status(t.Context()))(t)
	expect(t, follower.RenewedToken(), ann.Trusting(next))
	expect(t, h.oldTrust(), []string{"ann", "bob"})
	expect(t, statusError(t, follower.RenewedToken(), h.server.URL()), nil)
	expect(t, h.oldTrust(), []string{"bob"})

	backup := h.backup()
	expect(t, h.server.Close(), nil)
	given.EtcdDir = t.TempDir()
	expect(t, backup.Restore(t.Context(), given.EtcdDir, Etcd{}, "ada"), nil)
	h = launch(t, given)
	expect(t, h.oldTrust(), []string{"bob"})
	follower = dialWith(t, bob, h.server.URL())
	must(follower.Status(t.Context()))(t)
	bothFile, _ := h.server.CA()
	expect(t, callWithFile(t, oldFile, h.server.URL()), nil)
	expect(t, callWithFile(t, bothFile, h.server.URL()), nil)

	expectRefusal(t, errorOf(h.FinishCA(t.Context(), false)), api.Conflict, "1 of the other tokens")
	expect(t, must(h.FinishCA(t.Context(), true))(t).Overlap, false)
	expect(t, errorOf(follower.Status(t.Context())), nil)
	for range 2 {
		expectFailure(t, statusError(t, bob, h.server.URL()), notFromTheCA)
		expectFailure(t, callWithFile(t, oldFile, h.server.URL()), "unknown authority")
		expect(t, callWithFile(t, bothFile, h.server.URL()), nil)
		expect(t, h.oldTrust(), []string{"bob"})
		expect(t, h.server.Close(), nil)
		h = launch(t, given)
	}
	expect(t, statusError(t, bob.Trusting(next), h.server.URL()), nil)
	expect(t, h.oldTrust(), nil)
	kept := h.stored().Authority
	expect(t, bytes.Equal(kept.Key, oldKey) || kept.Replaced.Key != nil, false)

	var acts []string
	for _, event := range must(h.Events(t.Context(), api.EventQuery{}))(t).Events {
		if event.Kind == api.EventCA {
			acts = append(acts, string(event.By)+" "+event.Message)
		}
	}
	expect(t, acts, []string{
		"ada rotated to " + string(next),
		"ada ended the overlap, and locked out 0 of the nodes, 1 of the other tokens and 0 of the running jobs",
	})
	must(h.RotateCA(t.Context()))(t)
	expect(t, h.oldTrust(), []string{"ann", "bob", "cy"})
}

func TestTheOldKeySignsForEarlierTasksUntilTheOverlapEnds(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("a", 1))
	oldKey := auth.NewTaskKey(h.stored().Authority.Key)
	h.submit("earlier", "")
	earlier := node.sync().Assignments[0]
	must(h.RotateCA(t.Context()))(t)
	h.submit("later", "")
	later := node.sync(running(earlier.ID)).Assignments[1]
	ask := func(token api.Token, job client.JobRef) error {
		return errorOf(h.WithToken(token).Job(t.Context(), job))
	}

	expect(t, ask(earlier.Token, "earlier"), nil)
	expect(t, ask(later.Token, "later"), nil)
	expectRefusal(t, ask(oldKey.Token(later.ID, later.PlacedAt), "later"), api.Unauthorized, "CA was replaced")
	expect(t, h.oldTrust(), []string{"earlier"})
	expectRefusal(t, errorOf(h.FinishCA(t.Context(), false)), api.Conflict, "1 of the running jobs")
	must(h.FinishCA(t.Context(), true))(t)
	expectRefusal(t, ask(earlier.Token, "earlier"), api.Unauthorized, "CA was replaced")
	expect(t, ask(later.Token, "later"), nil)
}

func TestStandbysFollowARotationAndTheOldKeyIsNoServersFromItsStart(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	external.TLS.OnLoopback = true
	first := launch(t, external)
	recorded := make(chan api.Fingerprint, 3)
	external.RecordCA = func(_ []byte, newest api.Fingerprint) error {
		recorded <- newest
		return nil
	}
	second := launch(t, external)
	ann := second.tokenFor(api.UserRole, "ann")
	before := second.server.trust.Load()
	outdated := newPeerTransport(before.peers.TLSClientConfig.Clone())
	askAsServer := func() (int, error) {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, first.server.URL()+"/v1/tokens", nil))(t)
		request.Header.Set(adminHeader, "root")
		response, err := outdated.RoundTrip(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	expect(t, must(askAsServer())(t), http.StatusOK)

	next := must(first.RotateCA(t.Context()))(t).Fingerprint
	expect(t, statusError(t, ann, second.server.URL()), nil)
	expect(t, statusError(t, ann.Trusting(next), second.server.URL()), nil)
	expect(t, <-recorded, next)
	// A standby whose watch has missed the rotation learns of it from the leader's certificate.
	second.server.trust.Store(before)
	expect(t, statusError(t, ann, second.server.URL()), nil)
	expect(t, statusError(t, ann.Trusting(next), second.server.URL()), nil)
	expect(t, must(askAsServer())(t), http.StatusServiceUnavailable)
	eventually(t, "a new connection is refused", func() bool {
		outdated.CloseIdleConnections()
		return errorOf(askAsServer()) != nil
	})

	expect(t, first.server.Close(), nil)
	eventually(t, "the standby leads", func() bool { return second.server.leader.Load() != nil })
	external.RecordCA = nil
	third := launch(t, external)
	expect(t, second.oldTrust(), nil)
	must(second.FinishCA(t.Context(), false))(t)
	eventually(t, "a standby that no one calls has followed", func() bool { return third.server.trust.Load().revision == 2 })
	for _, h := range []*harness{second, third} {
		expectFailure(t, statusError(t, ann, h.server.URL()), notFromTheCA)
		expect(t, statusError(t, ann.Trusting(next), h.server.URL()), nil)
	}
}

func TestARotationLeavesTheOperatorsCertificateAlone(t *testing.T) {
	t.Parallel()
	given, root := options(t), issue(t, nil)
	given.TLS = writeChain(t, t.TempDir(), issue(t, root, "localhost"), root)
	h := launch(t, given)
	ann, own := h.tokenFor(api.UserRole, "ann"), h.Token()
	must(h.RotateCA(t.Context()))(t)
	user := dialWith(t, ann, byName(h))
	must(user.Status(t.Context()))(t)
	expect(t, user.RenewedToken(), ann)
	expect(t, statusError(t, own, h.server.URL()), nil)
	must(h.FinishCA(t.Context(), false))(t)
	expect(t, statusError(t, ann, byName(h)), nil)
	expectFailure(t, statusError(t, own, h.server.URL()), notFromTheCA)
}
