package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

// serve returns a client of handler, and the count of the requests that reach it.
func serve(t *testing.T, timeout time.Duration, handler http.HandlerFunc) (*client.Client, *atomic.Int32) {
	t.Helper()
	t.Parallel()
	calls := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	cluster, err := client.New(client.Options{Server: server.URL, Token: "secret", Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return cluster, calls
}

func refuse(status int, code api.ErrorCode) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(api.Error{Code: code, Message: "refused"})
	}
}

func TestARetriedWriteKeepsItsKey(t *testing.T) {
	writes := map[string]func(context.Context, *client.Client) error{
		"submit": func(ctx context.Context, cluster *client.Client) error {
			_, err := cluster.Submit(ctx, api.SubmitRequest{})
			return err
		},
		"apply": func(ctx context.Context, cluster *client.Client) error {
			_, err := cluster.Apply(ctx, api.ApplyRequest{})
			return err
		},
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			keys := make(chan api.IdempotencyKey, 10)
			cluster, _ := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
				var body struct{ Key api.IdempotencyKey }
				_ = json.NewDecoder(r.Body).Decode(&body)
				if keys <- body.Key; len(keys) == 1 {
					panic(http.ErrAbortHandler)
				}
				_, _ = w.Write([]byte("null"))
			})
			if err := errors.Join(write(t.Context(), cluster), write(t.Context(), cluster)); err != nil {
				t.Fatal(err)
			}
			if lost, retried, next := <-keys, <-keys, <-keys; lost == "" || retried != lost || next == lost {
				t.Errorf("keys = %q, %q, %q; want one key twice, then another", lost, retried, next)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	cases := map[string]struct {
		handler   http.HandlerFunc
		timeout   time.Duration
		maxCalls  int32
		minCalls  int32
		temporary bool
		message   string
	}{
		"a refusal is not retried": {handler: refuse(409, api.Conflict), minCalls: 1, maxCalls: 1, message: "refused"},
		"retries have a bound":     {handler: refuse(503, api.Unavailable), minCalls: 5, maxCalls: 5, temporary: true, message: "refused"},
		"silence times out": {
			handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			timeout: 50 * time.Millisecond, maxCalls: 1, temporary: true, message: "no answer within 50ms",
		},
		"a web page is no answer": {
			handler:  func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
			minCalls: 1, maxCalls: 1, message: "does not answer as a clusterctl server does",
		},
		"a redirect is not followed": {
			handler:  func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
			minCalls: 1, maxCalls: 1, message: "302 Found",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			cluster, calls := serve(t, c.timeout, c.handler)
			_, err := cluster.Status(t.Context())
			if err == nil || !strings.Contains(err.Error(), c.message) || client.IsTemporary(err) != c.temporary {
				t.Errorf("error = %v, want %q and temporary = %t", err, c.message, c.temporary)
			}
			if made := calls.Load(); made < c.minCalls || made > c.maxCalls {
				t.Errorf("%d calls, want %d to %d", made, c.minCalls, c.maxCalls)
			}
		})
	}
}

type countingTransport struct{ calls int }

func (c *countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c.calls++
	return http.DefaultTransport.RoundTrip(request)
}

func TestAServerThatIsDownIsTriedOnce(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	transport := new(countingTransport)
	cluster, err := client.New(client.Options{Server: server.URL, Transport: transport})
	if err != nil {
		t.Fatal(err)
	}
	_, err = cluster.Nodes(t.Context())
	if !client.IsTemporary(err) || !strings.Contains(err.Error(), server.URL) || transport.calls != 1 {
		t.Errorf("error = %v after %d calls, want one call and the server's URL", err, transport.calls)
	}
}

func TestWhatIsNoNameIsNotSent(t *testing.T) {
	cluster, calls := serve(t, 0, http.NotFound)
	for _, name := range []client.JobRef{"", ".", "..", "a/b"} {
		if _, err := cluster.Job(t.Context(), name); err == nil || calls.Load() != 0 {
			t.Errorf("Job(%q) = %v after %d calls", name, err, calls.Load())
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, options := range []client.Options{
		{Server: "localhost:7640"},
		{Server: "http://"},
		{Server: "http://localhost?x"},
		{Server: "http://me:secret@localhost"},
		{Server: "http://localhost", Token: "secret\nword"},
	} {
		if _, err := client.New(options); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("New(%+v) = %v, want an error that holds no secret", options, err)
		}
	}
}
