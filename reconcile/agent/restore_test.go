//go:build linux

package agent_test

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

var (
	beforeRestore = time.Date(2030, 1, 1, 12, 0, 0, 1, time.UTC)
	afterRestore  = beforeRestore.Add(time.Hour)
)

func placedAt(at time.Time, assignment protocol.Assignment) protocol.Assignment {
	assignment.PlacedAt = at
	return assignment
}

func TestASettledAttemptThatIsAssignedAgainReportsItsTrueEnd(t *testing.T) {
	n := newNode(t)
	task := placedAt(beforeRestore, n.script(1, "echo ran >>runs; exit 5"))
	for _, task.Started = range []bool{false, false, true} {
		stop := n.run()
		n.awaitRevision(n.assign(task))
		n.expectExit(task.ID, schema.ExitOwn, 5)
		if report := n.awaitRevision(n.assign()); len(report.Attempts) != 0 {
			t.Errorf("an attempt whose end is stored is reported: %+v", report.Attempts)
		}
		stop()
	}
	if got := n.content("runs"); got != "ran\n" {
		t.Errorf("it wrote %q", got)
	}
}

func TestANewAttemptInheritsNothingFromItsNamesake(t *testing.T) {
	for _, isSettled := range []bool{false, true} {
		n := newNode(t)
		old, fresh := placedAt(beforeRestore, n.script(1, "echo old; exit 5")), placedAt(afterRestore, n.script(1, "echo new; exit 6"))
		n.assign(old)
		n.run()
		if n.expectExit(old.ID, schema.ExitOwn, 5); isSettled {
			n.awaitRevision(n.assign())
		}
		if report := find(n.awaitRevision(n.assign(fresh)), fresh.ID); !report.PlacedAt.Equal(afterRestore) {
			t.Errorf("it reports %+v", report)
		}
		n.expectExit(fresh.ID, schema.ExitOwn, 6)
		if page := n.read(protocol.LogRequest{Attempt: fresh.ID}).Page; len(page.Chunks) != 1 || string(page.Chunks[0].Data) != "new\n" {
			t.Errorf("its output is %+v", page)
		}
	}
}

func TestNothingStartsWhileAStrayMayHaveItsDevices(t *testing.T) {
	n := newNode(t)
	stray := n.script(1, `trap 'echo $$ >warned' TERM; echo $$ >main; `+until("end")+"echo stray >>order")
	stray.Grace = schema.Duration(time.Hour)
	waiting, cancelled := n.script(2, "echo waiting >>order"), n.script(3, "echo cancelled >>order")
	n.assign(stray)
	n.run()
	n.pid("main")
	n.awaitRevision(n.assign(waiting, cancelled))
	n.pid("warned")
	cancelled.Stop = true
	n.assign(waiting, cancelled)
	n.expectExit(cancelled.ID, schema.ExitStopped, 143)
	n.touch("end")
	if n.expectExit(waiting.ID, schema.ExitOwn, 0); n.content("order") != "stray\nwaiting\n" {
		t.Errorf("they wrote %q", n.content("order"))
	}
}
