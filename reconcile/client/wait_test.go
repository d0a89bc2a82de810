package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// inProcess is a server with no socket, so that a test's clock can skip its outages.
type inProcess http.HandlerFunc

func (serve inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	serve(answer, request)
	return answer.Result(), nil
}

func (serve inProcess) client(t *testing.T) *client.Client {
	cluster, err := client.New(client.Options{Server: "http://local", Token: "secret", Transport: serve})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestWaitOutlastsAnOutageWithinItsBounds(t *testing.T) {
	for name, test := range map[string]struct {
		outage, timeout time.Duration
		ends            func(api.Job, error) bool
	}{
		"short":     {9 * time.Minute, time.Hour, func(job api.Job, err error) bool { return err == nil && job.State == schema.JobFailed }},
		"long":      {11 * time.Minute, time.Hour, func(_ api.Job, err error) bool { return client.IsTemporary(err) }},
		"cancelled": {9 * time.Minute, time.Minute, func(_ api.Job, err error) bool { return errors.Is(err, context.DeadlineExceeded) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			cluster := inProcess(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Query().Get("after") != "first":
					_ = json.NewEncoder(w).Encode(api.Job{State: schema.JobRunning, Revision: "first"})
				case time.Since(began) < test.outage:
					refuse(http.StatusServiceUnavailable, api.Unavailable)(w, r)
				default:
					_ = json.NewEncoder(w).Encode(api.Job{State: schema.JobFailed})
				}
			}).client(t)
			ctx, cancel := context.WithTimeout(t.Context(), test.timeout)
			defer cancel()
			if job, err := cluster.Wait(ctx, 1); !test.ends(job, err) {
				t.Errorf("a %s wait gave %+v, %v", name, job, err)
			}
		})
	}
}

func TestCopyLogsKeepsToOneAttemptAndFollowsOnlyIfAsked(t *testing.T) {
	for follows, want := range map[bool]string{false: "early", true: "earlylate"} {
		chunk := func(stream api.Stream, text string) api.LogChunk {
			return api.LogChunk{Stream: stream, Data: []byte(text)}
		}
		pages := []api.LogPage{
			{Attempt: 3, NextOffset: 9, Chunks: []api.LogChunk{chunk(api.Stdout, "early"), chunk(api.Stderr, "oops")}},
			{Attempt: 3, NextOffset: 9},
			{Attempt: 3, NextOffset: 13, Chunks: []api.LogChunk{chunk(api.Stdout, "late")}, Done: true},
		}
		cluster := inProcess(func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); len(pages) < 3 && (query.Get("attempt") != "3" || query.Get("offset") != "9") {
				t.Errorf("it asks for %v", query)
			}
			_ = json.NewEncoder(w).Encode(pages[0])
			pages = pages[1:]
		}).client(t)
		var stdout, stderr strings.Builder
		if err := cluster.CopyLogs(t.Context(), 1, api.LogQuery{Wait: follows}, &stdout, &stderr); err != nil || stdout.String() != want || stderr.String() != "oops" {
			t.Errorf("with wait=%t it wrote %q and %q: %v", follows, &stdout, &stderr, err)
		}
	}
}
