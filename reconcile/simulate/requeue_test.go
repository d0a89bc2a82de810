package simulate

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

func TestATaskThatIsAlwaysRequeuedTimesOutInTheEnd(t *testing.T) {
	spec, job := schema.NewSpec(), schema.NewJobSpec()
	spec.Canonicalize()
	job.TimeLimit, job.OnTimeLimit = schema.Duration(time.Hour), schema.RequeueOnTimeLimit
	node := schema.Node{Name: "n", Resources: schema.Amount{schema.CPU: schema.Whole, schema.Memory: 8 << 30}}
	starts := 0
	report, err := Run(t.Context(), Options{Spec: spec, Nodes: []schema.Node{node}, Jobs: []Job{{Name: "endless", Spec: job}}, Event: func(event Event) error {
		if event.Kind == Start {
			starts++
		}
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	if starts != 1+schema.MaxTimeLimitRequeues || report.Jobs.TimedOut != 1 {
		t.Errorf("it started %d times, and the counts are %+v", starts, report.Jobs)
	}
}
