package web

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

func TestFiltersOfJobs(t *testing.T) {
	snapshot := Snapshot{summary: &view.Summary{Spec: schema.NewSpec(), Jobs: []view.JobSummary{
		{ID: 15, State: schema.JobPending, Reason: schema.ReasonHeld, User: "ann"},
		{ID: 5, State: schema.JobPending, Name: "Train"},
		{ID: 4, State: schema.JobRunning, Reason: schema.ReasonMaxParallel, Command: auth.CommandOf(&schema.Job{Spec: &schema.JobSpec{Command: []string{"echo", "ÉTÉ"}}})},
		{ID: 3, State: schema.JobTimedOut},
		{ID: 2, State: schema.JobCancelled, User: "ann"},
	}}}
	for filter, want := range map[Filter]string{
		{}:                             "[15 5 4] map[held:1 max_parallel:1] 1",
		{Reason: schema.ReasonHeld}:    "[15] map[held:1 max_parallel:1] 1",
		{Stage: running}:               "[4] map[max_parallel:1] 0",
		{Stage: failed}:                "[3] map[] 0",
		{Stage: all, User: " ann "}:    "[15 2] map[held:1] 0",
		{Text: "5"}:                    "[5] map[] 1",
		{Text: " tRAIN "}:              "[5] map[] 1",
		{Text: "echo été"}:             "[4] map[max_parallel:1] 0",
		{Node: "unknown", Page: 1_000}: "[] map[] 0",
	} {
		page := snapshot.Jobs(auth.Caller{Role: api.AdminRole}, filter)
		var ids []schema.JobID
		for _, job := range page.Jobs {
			ids = append(ids, job.ID)
		}
		if got := fmt.Sprint(ids, page.Reasons, page.Unexplained); got != want {
			t.Errorf("%+v: got %s, want %s", filter, got, want)
		}
	}
}
