package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func (h *harness) revoke(references ...string) {
	h.t.Helper()
	must(h.RevokeTokens(h.t.Context(), api.RevokeTokensRequest{Tokens: references}))(h.t)
}

func (h *harness) tokenNames() (names []string) {
	h.t.Helper()
	for _, token := range must(h.Tokens(h.t.Context()))(h.t) {
		names = append(names, fmt.Sprint(token.Role, " ", token.Name))
	}
	return names
}

func TestATokenIsMadeOnceKeptAsAHashAndRotated(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	old := api.NewToken()
	request := api.CreateTokenRequest{TokenGrant: api.TokenGrant{Name: "ann", Role: api.UserRole}, Hash: old.Hash(), Key: "k"}
	create := func() (api.CreatedToken, error) {
		return client.Call[api.CreatedToken](t.Context(), h.Client, client.Request{Route: api.CreateTokenRoute, Body: request})
	}
	first := must(create())(t)
	fresh := h.as(api.UserRole, "ann").Token()
	h = h.restart(unchanged)
	expect(t, must(create())(t), first)
	if stored := fmt.Sprint(*h.stored()); strings.Contains(stored, string(old)) || !strings.Contains(stored, string(old.Hash())) {
		t.Errorf("the store holds %s", stored)
	}
	for reference, code := range map[string]api.ErrorCode{"ann": api.Conflict, "bob": api.NotFound, string(old): api.NotFound} {
		err := errorOf(h.RevokeTokens(t.Context(), api.RevokeTokensRequest{Tokens: []string{string(first.ID), reference}}))
		expectRefusal(t, err, code, "token")
		expect(t, strings.Contains(fmt.Sprint(err), string(old)), false)
	}
	must(h.holding(old).Status(t.Context()))(t)

	revocation := api.RevokeTokensRequest{Tokens: []string{string(first.ID)}, Key: "r"}
	expect(t, must(h.RevokeTokens(t.Context(), revocation))(t), []api.TokenInfo{first.TokenInfo})
	h = h.restart(unchanged)
	must(h.RevokeTokens(t.Context(), revocation))(t)
	expectRefusal(t, errorOf(create()), api.NotFound, "revoked since")
	expectRefusal(t, errorOf(h.holding(old).Status(t.Context())), api.Unauthorized, "does not accept")
	must(h.holding(fresh).Status(t.Context()))(t)

	h.as(api.AdminRole, "al").revoke("al")
	expect(t, h.tokenNames(), []string{"user ann"})
}

func TestUnsoundTokensAreRefused(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	for text, grant := range map[string]api.TokenGrant{
		`not "root"`:          {Name: "a", Role: "root"},
		"not the name of":     {Name: "group:a", Role: api.UserRole},
		`"a b" is not the`:    {Name: "a", Role: api.UserRole, Groups: []schema.GroupName{"a b"}},
		"is not a name":       {Name: "a@b", Role: api.NodeRole},
		"only a user's token": {Name: "a", Role: api.ViewerRole, Groups: []schema.GroupName{"g"}},
		"only a join token":   {Name: "a", Role: api.NodeRole, Hosts: []schema.HostPattern{"a"}},
		"not a host pattern":  {Name: "a", Role: api.JoinRole, Hosts: []schema.HostPattern{"gpu-[1"}},
		"as a secret does":    {Name: schema.UserName(api.NewToken()), Role: api.UserRole},
	} {
		_, _, err := h.CreateToken(t.Context(), grant, 0)
		expectRefusal(t, err, api.Invalid, text)
	}
	expect(t, h.tokenNames(), nil)
}

func TestOpenStreamsEndWithTheirToken(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.join(gpuNode("n1", 0))
	job, idle := h.submit("", `, "user": "ann"`), h.join(gpuNode("n2", 0))
	held := idle.report
	held.Revision = idle.sync().Revision
	for cause, lifetime := range map[string]time.Duration{"revoked": 0, "expired": 500 * time.Millisecond} {
		ann := h.grant(api.TokenGrant{Role: api.UserRole, Name: "ann"}, schema.Duration(lifetime))
		node := h.grant(api.TokenGrant{Role: api.NodeRole, Name: "n2"}, schema.Duration(lifetime))
		outcomes := make(chan error)
		streams := []func() error{
			func() error { return errorOf(ann.JobAfter(t.Context(), job.ID, job.Revision)) },
			func() error { return errorOf(ann.Logs(t.Context(), job.ID, api.LogQuery{Wait: true})) },
			func() error { return errorOf((&agent{harness: node, name: "n2"}).send(held)) },
			func() error {
				return errorOf(client.Call[[]protocol.LogRequest](t.Context(), node.Client, client.Request{Route: protocol.LogRequestsRoute, Name: "n2"}))
			},
		}
		began := time.Now()
		for _, stream := range streams {
			go func() { outcomes <- stream() }()
		}
		if lifetime == 0 {
			h.server.logs.Poll(t.Context(), "n1") // The request for output is open by then.
			must(h.RevokeTokens(t.Context(), api.RevokeTokensRequest{Tokens: []string{"ann", "n2"}, All: true}))(t)
		}
		for range streams {
			expectRefusal(t, <-outcomes, api.Unauthorized, cause)
		}
		if time.Since(began) >= api.LongPoll {
			t.Errorf("the streams of a token that was %s ran their whole time", cause)
		}
	}
}

// revokingReader is a client whose token is revoked once its answer has begun.
type revokingReader struct {
	*httptest.ResponseRecorder
	revoke func()
}

func (r revokingReader) Write(data []byte) (int, error) {
	if r.Body.Len() == 0 {
		r.revoke()
	}
	return r.ResponseRecorder.Write(data)
}

func TestABackupEndsWithItsToken(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	for range 4 {
		h.submit("", `, "env": {"KEY": "`+strings.Repeat("x", 100<<10)+`"}`)
	}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/backup", nil)
	request.Header.Set("Authorization", "Bearer "+string(h.as(api.AdminRole, "al").Token()))
	reader := revokingReader{httptest.NewRecorder(), func() { h.revoke("al") }}
	defer func() {
		if ending := recover(); ending != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too.
			t.Errorf("the answer ended with %v, and was not broken off", ending)
		}
		expectFailure(t, errorOf(ReadBackup(reader.Body)), "cut short")
	}()
	h.server.handler.ServeHTTP(reader, request)
}
