//go:build linux

package agent_test

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func TestStaleOrdersStartNothingUntilTheyAreConfirmed(t *testing.T) {
	n := newNode(t)
	withdrawn, confirmed := n.script(1, "touch withdrawn"), n.script(2, "echo ran")
	n.change(func() {
		n.orders.LostAfter, n.orders.Assignments = 1, []protocol.Assignment{withdrawn, confirmed}
	})
	n.run()
	n.await("both to be taken on", func(r protocol.Report) bool { return len(r.Attempts) == 2 })
	if page := n.read(protocol.LogRequest{Attempt: confirmed.ID, Wait: schema.Duration(300 * time.Millisecond)}).Page; len(page.Chunks) > 0 {
		t.Fatal("an attempt ran on stale orders")
	}

	withdrawn.Stop = true
	n.change(func() {
		n.orders.LostAfter, n.orders.Assignments = schema.Duration(time.Hour), []protocol.Assignment{withdrawn, confirmed}
	})
	n.expectExit(confirmed.ID, schema.ExitOwn, 0)
	if exit := n.expectExit(withdrawn.ID, schema.ExitStopped, 143); exit.Message != "stopped before it started" || exists(n.path("withdrawn")) {
		t.Errorf("the withdrawn attempt was started: %+v", exit)
	}
}
