package client

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

func TestCallsShareTheHandshakeOfAServerThatIsSlow(t *testing.T) {
	t.Parallel()
	var connections atomic.Int32
	greeted, proceed := make(chan struct{}, 100), make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fine(w, 0) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.EnableHTTP2, server.TLS = true, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (same *tls.Config, _ error) {
		greeted <- struct{}{}
		<-proceed
		return same, nil
	}}
	server.StartTLS()
	defer server.Close()
	cluster := clientOf(t, 0, server.URL).WithToken(api.Token("secret").Trusting(api.FingerprintOf(server.Certificate())))
	call := func(ctx context.Context) error {
		_, err := Call[api.Status](ctx, cluster, Request{Route: api.StatusRoute})
		return err
	}

	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			if err := call(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	<-greeted
	for range 4 {
		impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if call(impatient) == nil {
			t.Error("a call was answered before the handshake")
		}
		cancel()
	}
	close(proceed)
	calls.Wait()
	if connections.Load() != 1 {
		t.Errorf("8 calls made %d connections", connections.Load())
	}
}

func TestAPatientClientOutwaitsAServerThatIsBusy(t *testing.T) {
	t.Parallel()
	busy := httptest.NewUnstartedServer(nil)
	defer busy.Close()
	cluster := clientOf(t, 0, "https://"+busy.Listener.Addr().String(), down())
	cluster.WithToken("other").SetPatience(2100 * time.Millisecond)
	if _, err := Call[api.Status](t.Context(), cluster, Request{Route: api.StatusRoute}); err == nil || !strings.Contains(err.Error(), "no connection within 2.1s") {
		t.Errorf("the call gave %v", err)
	}
}

func TestPausesAreShortForAFailoverAndGrowInAnOutage(t *testing.T) {
	for _, longest := range []time.Duration{0, 6 * time.Second} {
		var retry BackOff
		var pause time.Duration
		seen := map[time.Duration]bool{}
		for began, passed := time.Now(), time.Duration(0); passed < time.Minute; passed += pause {
			pause = retry.next(began.Add(passed), longest)
			seen[pause] = true
			if pause > max(longest, failoverRetryPause) || passed < failoverTime && pause > failoverRetryPause {
				t.Fatalf("a pause of %s after %s, with at most %s", pause, passed, longest)
			}
		}
		if pause < longest/2 || len(seen) < 20 {
			t.Errorf("%d different pauses, the last of %s, with at most %s", len(seen), pause, longest)
		}
	}
}
