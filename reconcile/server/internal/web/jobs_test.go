package web

import (
	"context"
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// archive knows one job that no summary has.
type archive struct{ Source }

func (archive) JobSummary(_ context.Context, _ auth.Caller, reference string) (view.JobSummary, error) {
	if reference != "1" && reference != "old" {
		return view.JobSummary{}, api.Errorf(api.NotFound, "there is no job")
	}
	return view.JobSummary{ID: 1, Name: "old", State: schema.JobSucceeded}, nil
}

func TestFiltersOfJobs(t *testing.T) {
	snapshot := Snapshot{source: archive{}, summary: &view.Summary{Spec: schema.NewSpec(), Jobs: []view.JobSummary{
		{ID: 15, State: schema.JobPending, Reason: schema.ReasonHeld, User: "anna", Name: "Train-5-old"},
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
		{Text: "5"}:                    "[5 15] map[held:1] 1",
		{Text: " tRAIN "}:              "[15 5] map[held:1] 1",
		{Text: "Train"}:                "[5 15] map[held:1] 1",
		{Stage: all, User: "NA"}:       "[15] map[held:1] 0",
		{Stage: all, Mine: true}:       "[2] map[] 0",
		{Text: "Ann"}:                  "[15] map[held:1] 0",
		{Text: "3"}:                    "[] map[] 0, and apart 3",
		{Text: "1"}:                    "[] map[] 0, and apart 1",
		{Text: "old"}:                  "[15] map[held:1] 0, and apart 1",
		{Text: "old", Stage: all}:      "[1 15] map[held:1] 0",
		{Text: "echo été"}:             "[4] map[max_parallel:1] 0",
		{Node: "unknown", Page: 1_000}: "[] map[] 0",
	} {
		page, err := snapshot.Jobs(t.Context(), auth.Caller{Role: api.AdminRole, Name: "ann"}, filter)
		if err != nil {
			t.Fatal(err)
		}
		var ids []schema.JobID
		for _, job := range page.Jobs {
			ids = append(ids, job.ID)
		}
		got := fmt.Sprint(ids, page.Reasons, page.Unexplained)
		if page.Named != nil {
			got += ", and apart " + page.Named.ID.String()
		}
		if got != want {
			t.Errorf("%+v: got %s, want %s", filter, got, want)
		}
	}
}
