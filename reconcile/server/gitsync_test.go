package server

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var skippedCommit = api.SyncReport{
	Repo: "/srv/cluster.git", Ref: "main", Path: "lab", Interval: schema.Duration(time.Minute),
	Commit: "0123abc", Subject: "Add a queue", State: api.SyncInvalid, Message: "main.hcl:1:1: no",
}

func TestSyncReportSurvivesARestart(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	expect(t, must(h.Status(t.Context()))(t).Sync, nil)
	first := must(h.ReportSync(t.Context(), skippedCommit))(t)
	expect(t, must(h.Status(t.Context()))(t).Sync, &api.SyncStatus{SyncReport: skippedCommit, Since: first.Since, HeardAt: first.Since})

	h = h.restart(unchanged)
	expect(t, must(h.Status(t.Context()))(t).Sync, &api.SyncStatus{SyncReport: skippedCommit, Since: first.Since})
	again := must(h.ReportSync(t.Context(), skippedCommit))(t)
	expect(t, again.Since, first.Since)
	expect(t, again.HeardAt.After(first.HeardAt), true)
}

func TestRepeatedSyncReportWritesNothing(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t)
	h, report := start(t, external), skippedCommit
	must(h.ReportSync(t.Context(), report))(t)
	before := revision(t, etcd)
	must(h.ReportSync(t.Context(), report))(t)
	expect(t, revision(t, etcd), before)
	report.State = api.Synced
	must(h.ReportSync(t.Context(), report))(t)
	expect(t, revision(t, etcd), before+1)
}

func TestSyncReportIsBounded(t *testing.T) {
	t.Parallel()
	h, report := start(t, options(t)), skippedCommit
	report.Message = strings.Repeat("\x01", api.MaxSyncTextBytes)
	must(h.ReportSync(t.Context(), report))(t)
	report.Message += "!"
	expectRefusal(t, errorOf(h.ReportSync(t.Context(), report)), api.TooLarge, "at most 4096 bytes")
	expectRefusal(t, errorOf(h.ReportSync(t.Context(), api.SyncReport{Repo: "r", State: "fine"})), api.Invalid, `not "fine"`)
	expectRefusal(t, errorOf(h.ReportSync(t.Context(), api.SyncReport{State: api.Synced})), api.Invalid, "needs a repo")
	expect(t, len(h.stored().GitSync.Message), api.MaxSyncTextBytes)
}
