//go:build linux

package agent_test

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// server speaks the protocol to one node, and gives the orders that a test tells it to.
type server struct {
	t        *testing.T
	url      string
	requests chan protocol.LogRequest
	answers  chan protocol.LogAnswer

	mutex    sync.Mutex
	orders   protocol.Orders
	changed  chan struct{}
	refusal  *api.Error
	refusals int
	// reports holds all that were not overtaken.
	reports []protocol.Report
}

func newServer(t *testing.T) *server {
	t.Helper()
	s := &server{
		t: t, requests: make(chan protocol.LogRequest), answers: make(chan protocol.LogAnswer, 1), changed: make(chan struct{}),
		orders: protocol.Orders{Cluster: "lab", Revision: "first", LostAfter: schema.Duration(time.Hour), KeepFinished: schema.Duration(time.Hour)},
	}
	routes := http.NewServeMux()
	routes.HandleFunc(string(protocol.JoinRoute), func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(protocol.Joined{Enrolled: true})
	})
	routes.HandleFunc(string(protocol.SyncRoute), s.serveSync)
	routes.HandleFunc(string(protocol.LogRequestsRoute), func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(&struct{}{})
		select {
		case request := <-s.requests:
			_ = json.NewEncoder(w).Encode([]protocol.LogRequest{request})
		case <-r.Context().Done():
		}
	})
	routes.HandleFunc(string(protocol.LogAnswerRoute), func(w http.ResponseWriter, r *http.Request) {
		var answer protocol.LogAnswer
		_ = json.NewDecoder(r.Body).Decode(&answer)
		s.answers <- answer
		_, _ = w.Write([]byte("{}"))
	})
	listener := httptest.NewServer(routes)
	t.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

func (s *server) serveSync(w http.ResponseWriter, r *http.Request) {
	var report protocol.Report
	if json.NewDecoder(r.Body).Decode(&report) != nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.refusal == nil && (len(s.reports) == 0 || report.Sequence > s.reports[len(s.reports)-1].Sequence) {
		s.reports = append(s.reports, report)
	}
	if changed := s.changed; s.refusal == nil && report.Revision == s.orders.Revision {
		s.mutex.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
		s.mutex.Lock()
	}
	if s.refusal != nil {
		s.refusals++
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(s.refusal)
		return
	}
	_ = json.NewEncoder(w).Encode(s.orders)
}

// change edits the server under its lock, and ends the long poll.
func (s *server) change(edit func()) protocol.Revision {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit()
	s.orders.Revision = protocol.Revision(rand.Text())
	close(s.changed)
	s.changed = make(chan struct{})
	return s.orders.Revision
}

func (s *server) assign(assignments ...protocol.Assignment) protocol.Revision {
	return s.change(func() { s.orders.Assignments = assignments })
}

// await returns the newest report, once it meets a condition.
func (s *server) await(what string, meets func(protocol.Report) bool) (report protocol.Report) {
	s.t.Helper()
	agenttest.Eventually(s.t, what, func() bool {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if len(s.reports) == 0 {
			return false
		}
		report = s.reports[len(s.reports)-1]
		return meets(report)
	})
	return report
}

func (s *server) awaitRevision(revision protocol.Revision) protocol.Report {
	s.t.Helper()
	return s.await("the orders to be taken", func(r protocol.Report) bool { return r.Revision == revision })
}

func find(report protocol.Report, id schema.AttemptID) (attempt protocol.AttemptReport) {
	if index := slices.IndexFunc(report.Attempts, func(a protocol.AttemptReport) bool { return a.ID == id }); index >= 0 {
		attempt = report.Attempts[index]
	}
	return attempt
}

func (s *server) awaitStart(id schema.AttemptID) time.Time {
	s.t.Helper()
	return find(s.await("the start of "+id.String(), func(r protocol.Report) bool { return !find(r, id).StartedAt.IsZero() }), id).StartedAt
}

func (s *server) expectExit(id schema.AttemptID, kind schema.ExitKind, code int) schema.Exit {
	s.t.Helper()
	exit := find(s.await("the end of "+id.String(), func(r protocol.Report) bool { return find(r, id).Exit != nil }), id).Exit
	if exit.Kind != kind || exit.Code != code {
		s.t.Errorf("%s ended with %+v, want %s %d", id, exit, kind, code)
	}
	return *exit
}

func (s *server) read(request protocol.LogRequest) protocol.LogAnswer {
	s.requests <- request
	return <-s.answers
}
