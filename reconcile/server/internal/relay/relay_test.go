package relay

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
)

func expectUnavailable(t *testing.T, err error, text string) {
	if refusal, refused := errors.AsType[*api.Error](err); !refused || refusal.Code != api.Unavailable || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestSilentAgentFillsOnlyItsOwnMailboxAndOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var relay Relay
		for range maxOpenPerNode {
			go func() {
				_, err := relay.Ask(t.Context(), "silent", protocol.LogRequest{})
				expectUnavailable(t, err, "does not answer")
			}()
		}
		synctest.Wait()
		_, err := relay.Ask(t.Context(), "silent", protocol.LogRequest{})
		expectUnavailable(t, err, "too many")

		go func() {
			relay.Answer("other", protocol.LogAnswer{ID: relay.Poll(t.Context(), "other")[0].ID, Error: "here"})
		}()
		if answer, err := relay.Ask(t.Context(), "other", protocol.LogRequest{}); answer.Error != "here" {
			t.Errorf("another node's answer is %+v, %v", answer, err)
		}
		time.Sleep(api.LongPoll)
		synctest.Wait()
		if relay.open != 0 || len(relay.mailboxes) != 0 {
			t.Errorf("%d requests and %d mailboxes are left", relay.open, len(relay.mailboxes))
		}
	})
}

func TestNewestPollGetsTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var relay Relay
		stale, fresh := make(chan int), make(chan int)
		for _, taken := range []chan int{stale, fresh} {
			go func() { taken <- len(relay.Poll(t.Context(), "n1")) }()
			synctest.Wait()
		}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = relay.Ask(ctx, "n1", protocol.LogRequest{}) }()
		first := <-fresh
		cancel()
		if second := <-stale; first != 1 || second != 0 {
			t.Errorf("the newer poll got %d requests, and the older %d", first, second)
		}
	})
}

func TestIdlePollIsHeldForItsWholeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var relay Relay
		start := time.Now()
		if requests := relay.Poll(t.Context(), "idle"); len(requests) != 0 || time.Since(start) != protocol.LogPoll {
			t.Errorf("the poll gave %v after %s", requests, time.Since(start))
		}
	})
}
