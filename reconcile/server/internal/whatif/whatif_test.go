package whatif

import (
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

func TestForecastThatRunsOutOfTimeSaysSo(t *testing.T) {
	spec, looks := schema.NewSpec(), 0
	job := schema.Job{ID: 1, Spec: new(spec.CanonicalJob(schema.NewJobSpec()))}
	r := Sandbox{outOfTime: func() bool { looks++; return looks > 1 }}
	estimate := r.estimate(job.ID, schema.ReasonResources, func() *scheduler.Scheduler {
		return scheduler.New(schema.Snapshot{Spec: spec, Jobs: []schema.Job{job}})
	})
	if !estimate.At.IsZero() || !strings.Contains(estimate.Message, "more than the 3s") {
		t.Errorf("got %+v", estimate)
	}
}
