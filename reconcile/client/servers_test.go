package client

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// counted starts a server whose handler is given the number of each request.
func counted(t *testing.T, handler func(http.ResponseWriter, int32)) (string, *atomic.Int32) {
	calls := new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { handler(w, calls.Add(1)) }))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, calls
}

func down() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

func unavailable(w http.ResponseWriter, _ int32) {
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = io.WriteString(w, `{"code": "unavailable", "message": "no etcd"}`)
}

func fine(w http.ResponseWriter, _ int32) { _, _ = io.WriteString(w, "{}") }

func clientOf(t *testing.T, timeout time.Duration, urls ...string) *Client {
	cluster, err := New(Options{Server: strings.Join(urls, " , ") + ",", Token: "secret", Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestClientKeepsToTheServerThatWorks(t *testing.T) {
	sick, sickCalls := counted(t, unavailable)
	well, wellCalls := counted(t, func(w http.ResponseWriter, call int32) {
		if call != 2 {
			fine(w, call)
			return
		}
		w.Header().Set("Retry-After", "0")
		unavailable(w, call)
	})
	cluster := clientOf(t, 0, down(), sick, well)
	for _, caller := range []*Client{cluster, cluster, cluster.WithToken("other")} {
		if _, err := caller.Status(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if sickCalls.Load() != 1 || wellCalls.Load() != 4 {
		t.Errorf("%d and %d calls, want 1 and 4", sickCalls.Load(), wellCalls.Load())
	}
}

func TestServerThatNeverShakesHandsIsPassedOver(t *testing.T) {
	t.Parallel()
	paused := httptest.NewUnstartedServer(nil)
	defer paused.Close()
	well, _ := counted(t, fine)
	cluster := clientOf(t, 0, "https://"+paused.Listener.Addr().String(), well)
	if _, err := Call[api.Status](t.Context(), cluster, Request{Route: api.StatusRoute}); !IsTemporary(err) || !strings.Contains(err.Error(), "no connection within 2s") {
		t.Errorf("the first call gave %v", err)
	}
	if _, err := Call[api.Status](t.Context(), cluster, Request{Route: api.StatusRoute}); err != nil {
		t.Error(err)
	}
}

func TestWhyNoServerAnswers(t *testing.T) {
	sick, _ := counted(t, unavailable)
	first, second := down(), strings.Replace(down(), "127.0.0.1", "localhost", 1)
	if _, err := clientOf(t, 0, first, second).Status(t.Context()); !IsTemporary(err) || !strings.Contains(err.Error(), first) || !strings.Contains(err.Error(), second) {
		t.Errorf("got %v, want both servers named", err)
	}
	if _, err := clientOf(t, 500*time.Millisecond, sick, first).Status(t.Context()); !IsTemporary(err) || err.Error() != "no etcd" {
		t.Errorf("got %v, want the server's own word", err)
	}
}

func TestDownloadIsRepeatedOnlyBeforeItsFirstByte(t *testing.T) {
	breaks, _ := counted(t, func(w http.ResponseWriter, _ int32) {
		_, _ = w.Write(make([]byte, 1<<20))
		panic(http.ErrAbortHandler)
	})
	well, calls := counted(t, fine)
	var file bytes.Buffer
	if err := clientOf(t, 0, down(), well).download(t.Context(), Request{Route: api.BackupRoute}, &file); err != nil || file.String() != "{}" {
		t.Errorf("got %q, %v", &file, err)
	}
	err := clientOf(t, 0, breaks, well).download(t.Context(), Request{Route: api.BackupRoute}, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "broke off") || calls.Load() != 1 {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
}

func TestUnsafeOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		"write https://192.0.2.1:7640": {Server: "http://[::1]:7640,http://192.0.2.1:7640"},
		"write https://head.example":   {Server: "http://head.example"},
		"copied whole":                 {Server: "https://head.example", Token: "secret.0123"},
		"not a server's URL":           {Server: ","},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
