//go:build linux

package agent_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
)

// gate stands before a server, and lets in only an enrolled credential. Its join token serves
// once, and the answer to that enrolment is lost.
type gate struct {
	next     http.Handler
	mutex    sync.Mutex
	enrolled api.TokenHash
}

func (g *gate) admits(request *http.Request) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	token := api.Token(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	var join protocol.Join
	if token == "join" && g.enrolled == "" && json.NewDecoder(request.Body).Decode(&join) == nil {
		g.enrolled = join.Credential
		panic(http.ErrAbortHandler)
	}
	return token.Hash() == g.enrolled
}

func (g *gate) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	if g.admits(request) {
		g.next.ServeHTTP(writer, request)
		return
	}
	writer.WriteHeader(http.StatusUnauthorized)
	_ = json.NewEncoder(writer).Encode(api.Error{Code: api.Unauthorized, Message: "unknown token"})
}

func (n *node) behindAGate() (address string) {
	behind, err := url.Parse(n.url)
	must(n.t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	proxy.ErrorHandler = func(writer http.ResponseWriter, _ *http.Request, _ error) { writer.WriteHeader(http.StatusBadGateway) }
	listener := httptest.NewServer(&gate{next: proxy})
	n.t.Cleanup(listener.Close)
	return listener.URL
}

func TestACredentialOutlastsALostAnswerAndAWrongServer(t *testing.T) {
	n := newNode(t)
	right, wrong := n.behindAGate(), n.behindAGate()
	call := func(server string, token api.Token) {
		var err error
		n.options.Client, err = client.New(client.Options{Server: server, Token: token})
		must(t, err)
	}
	call(right, "join")
	stop := n.run()
	n.awaitRevision("first")
	stop()

	call(wrong, "")
	n.expectRefusal("token create --role join")
	call(right, "")
	n.run()
	n.awaitRevision(n.assign())
	path := filepath.Join(n.options.Dir, "agent.json")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%s is %v, %v", path, info, err)
	}
}
