//go:build linux

package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// Every release must open testdata/format1 whole, so it never changes. It is from before a reboot, and lacks
// only its pipes. Job 1 is settled, job 2 ended while no agent ran, and job 3 was running.
func TestADirectoryOfFormat1OpensWhole(t *testing.T) {
	n := newNode(t)
	must(t, os.CopyFS(n.options.Dir, os.DirFS("testdata/format1")))
	placed := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	ended, running := placedAt(placed, n.script(2, "touch again")), placedAt(placed, n.script(3, "touch again"))
	n.change(func() { n.orders.KeepFinished = schema.Duration(100 * 365 * 24 * time.Hour) })
	n.assign(ended, running)
	n.run()

	exit := n.expectExit(ended.ID, schema.ExitOwn, 3)
	if lost := n.expectExit(running.ID, schema.ExitLost, 0); lost.Message != "its node was restarted" {
		t.Errorf("job 3 ended with %+v", lost)
	}
	report := n.await("the inventory", func(r protocol.Report) bool { return r.Node != nil })
	attempt := find(report, ended.ID)
	if ran := exit.At.Sub(attempt.StartedAt); ran != 1016876806 || !attempt.PlacedAt.Equal(placed) || exists(n.path("again")) {
		t.Errorf("job 2 ran for %s, and is reported as %+v", ran, attempt)
	}
	if report.Agent != "SAMPLE" || report.Faults["GPU-a"] != 1798224353637904 || !report.Node.Devices[0].ECCErrors {
		t.Errorf("the report is %+v of %+v", report, report.Node)
	}
	for job, want := range map[schema.JobID]string{1: "[{stdout settled\n}]", 2: "[{stdout out\n} {stderr err\n}]", 3: "[{stdout partial\n}]"} {
		answer := n.read(protocol.LogRequest{Attempt: schema.AttemptID{Job: job, Number: 1}, Ended: true, Tail: new(2), Timestamps: true})
		var chunks []string
		for _, chunk := range answer.Page.Chunks {
			chunks = append(chunks, fmt.Sprintf("{%s %s}", chunk.Stream, chunk.Data))
			if !chunk.Time.IsZero() {
				t.Errorf("output that was stored with no time has %s", chunk.Time)
			}
		}
		if got := fmt.Sprint(chunks); got != want || answer.Error != "" {
			t.Errorf("the output of job %d is %q: %s", job, got, answer.Error)
		}
	}
	if lacks := report.Node.Lacks(); len(lacks) > 0 {
		t.Errorf("the node lacks %v", lacks)
	}

	// The last release can have the directory back until a task has started.
	n.expectFormat(1)
	fresh := n.script(4, "true")
	n.assign(fresh)
	n.expectExit(fresh.ID, schema.ExitOwn, 0)
	n.expectFormat(2)
}

func (n *node) expectFormat(want int) {
	n.t.Helper()
	content, err := os.ReadFile(filepath.Join(n.options.Dir, "agent.json"))
	must(n.t, err)
	var identity struct{ Format int }
	must(n.t, json.Unmarshal(content, &identity))
	if identity.Format != want {
		n.t.Errorf("the directory has format %d, want %d", identity.Format, want)
	}
}
