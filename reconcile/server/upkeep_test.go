package server

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

func (h *harness) backup() *Backup {
	h.t.Helper()
	var file bytes.Buffer
	expect(h.t, h.Backup(h.t.Context(), &file), nil)
	return must(ReadBackup(&file))(h.t)
}

func startFrom(t *testing.T, backup *Backup) *harness {
	t.Helper()
	options := options(t)
	expect(t, backup.Restore(t.Context(), options.EtcdDir, Etcd{}, "ada"), nil)
	return start(t, options)
}

func TestAnOlderBackupUnderAnAgentThatHasMovedOn(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	const oneGPU = `, "resources": {"gpu": 1}`
	h.submit("first", oneGPU)
	h.submit("second", oneGPU)
	orders := node.sync()
	first := orders.Assignments[0]
	node.report.Cluster = orders.Cluster
	node.sync(running(first.ID))
	backup := h.backup()
	_, savedPlan := h.plan(`"cluster": {"description": "planned before"}`)
	firstEnd := exited(first.ID, schema.ExitOwn, 0)
	second := node.sync(firstEnd).Assignments[0]
	forgotten := h.submit("forgotten", "")

	h = startFrom(t, backup)
	node.harness = h
	expectRefusal(t, errorOf(h.Apply(t.Context(), savedPlan)), api.Conflict, "restore")
	stray := protocol.AttemptReport{ID: second.ID, PlacedAt: second.PlacedAt, StartedAt: time.Now()}
	expect(t, len(node.sync(firstEnd, stray).Assignments), 0)
	stray.Exit = &schema.Exit{Kind: schema.ExitStopped, At: time.Now()}
	for range 2 { // The second report is a repeat, and must not end the namesake.
		again := node.sync(stray).Assignments
		if len(again) != 1 || again[0].ID != second.ID || again[0].PlacedAt.Equal(second.PlacedAt) {
			t.Fatalf("the orders are %+v", again)
		}
	}
	expect(t, h.job("first").State, schema.JobSucceeded)
	if next := h.submit("next", ""); next.ID <= forgotten.ID {
		t.Errorf("the id %d is given out again", next.ID)
	}
}

func TestAServerRunsOnTheBackupOfFormat1(t *testing.T) {
	t.Parallel()
	file := must(os.ReadFile("../internal/store/testdata/format1.backup"))(t)
	h := startFrom(t, must(ReadBackup(bytes.NewReader(file)))(t))
	expect(t, len(h.states()), 4)
	expect(t, len(must(h.History(t.Context()))(t)), 2)
	expect(t, len(must(h.Nodes(t.Context()))(t)), 3)
	expect(t, errorOf(h.WithToken("cctl_sample-user").Status(t.Context())), nil)
	expect(t, h.backup().Jobs, 4)
}

func TestExpiredVersionsAreSaidToBe(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	for _, description := range []string{"one", "two", "three"} {
		h.apply(`"cluster": {"description": "` + description + `"}`)
	}
	h = h.restart(func(o *Options) { o.Etcd.KeepVersions = 2 })
	expect(t, len(must(h.History(t.Context()))(t)), 2)
	h.apply("")
	history := must(h.History(t.Context()))(t)
	expect(t, []schema.Version{history[0].Version, history[len(history)-1].Version}, []schema.Version{4, 3})
	expectRefusal(t, errorOf(h.Spec(t.Context(), 2)), api.NotFound, "has expired")
	expect(t, must(h.Spec(t.Context(), 3))(t).Cluster.Description, "three")
}

// runOneTask has a node that would soon be lost.
func (h *harness) runOneTask() (*agent, schema.AttemptID) {
	node := h.join(gpuNode("n1", 1))
	h.submit("long", "")
	id := node.sync().Assignments[0].ID
	node.sync(running(id))
	return node, id
}

func (h *harness) expectReadOnly(node *agent, id schema.AttemptID, remedy string) {
	h.t.Helper()
	eventually(h.t, "writes are refused", func() bool {
		_, err := h.trySubmit(h.submission("refused", ""))
		return err != nil && strings.Contains(err.Error(), "Nothing was changed")
	})
	expectRefusal(h.t, errorOf(h.trySubmit(h.submission("refused", ""))), api.NoSpace, remedy)
	expectRefusal(h.t, errorOf(node.trySync(running(id))), api.NoSpace, remedy)
	expect(h.t, h.job("long").State, schema.JobRunning)
	expect(h.t, h.node("n1").State, schema.NodeReady)
	expect(h.t, errorOf(h.Explain(h.t.Context(), "long")), nil)
	expect(h.t, h.backup().Nodes, 1)
}

func (h *harness) expectRecovery(node *agent, id schema.AttemptID) {
	h.t.Helper()
	eventually(h.t, "writes are taken", func() bool { return errorOf(h.trySubmit(h.submission("after", `, "resources": {"gpu": 2}`))) == nil })
	if assigned := node.sync(running(id)).Assignments; len(assigned) != 1 || assigned[0].ID != id || assigned[0].Stop {
		h.t.Errorf("the orders are %+v", assigned)
	}
}

func TestAFullEtcdKillsNoTaskAndRecovers(t *testing.T) {
	t.Parallel()
	options := options(t)
	endpoint := "http://" + storetest.Start(t, "http", "--quota-backend-bytes", "3000000").Address
	options.Etcd = Etcd{Endpoints: []string{endpoint}, NoUpkeep: true}
	h := start(t, options)
	node, id := h.runOneTask()
	node.report.Node.Attributes = schema.Attributes{}
	eventually(t, "old values fill etcd", func() bool {
		for index := range 50 {
			node.report.Node.Attributes[schema.AttributeName("a"+strings.Repeat("x", index))] = time.Now().String() + strings.Repeat(".", 150)
		}
		return errorOf(node.trySync(running(id))) != nil
	})
	h.expectReadOnly(node, id, "--quota-backend-bytes")

	h = h.restart(unchanged)
	node.harness = h
	h.expectReadOnly(node, id, "--quota-backend-bytes")

	options.Etcd.NoUpkeep = false
	start(t, options)
	h.expectRecovery(node, id)
}

func TestAFullStoreExpiresWhatIsDue(t *testing.T) {
	t.Parallel()
	const quota = 2 << 20
	for name, prepare := range map[string]func(*testing.T, *Options){
		"embedded": func(_ *testing.T, o *Options) { o.Etcd.QuotaBytes = quota },
		"external": func(t *testing.T, o *Options) {
			o.Etcd.Endpoints = []string{"http://" + storetest.Start(t, "http", "--quota-backend-bytes", fmt.Sprint(quota)).Address}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := options(t)
			prepare(t, &options)
			h := start(t, options)
			h.apply(`"cluster": {"keep_finished": "5s"}, "jobs": {"declared": {"command": ["true"], "max_wait": "0s"}}`)
			eventually(t, "finished jobs fill the store", func() bool {
				job := h.submission("", `, "max_wait": "0s"`)
				job.Script = schema.Script("#!/bin/sh\n# " + rand.Text() + strings.Repeat(".", 5000))
				job.Spec.Env = schema.Environment{"BULK": strings.Repeat(".", 7000)}
				_, err := h.trySubmit(job)
				return err != nil && strings.Contains(err.Error(), "Nothing was changed")
			})
			eventually(t, "writes are taken", func() bool { return errorOf(h.trySubmit(h.submission("after", ""))) == nil })
			expect(t, h.job("declared").State, schema.JobExpired)
			eventually(t, "the scripts are gone", func() bool { return len(h.stored().Attachments.ByDigest) == 0 })
			expect(t, h.backup().Version, 1) // That checks that the records are whole.
		})
	}
}
