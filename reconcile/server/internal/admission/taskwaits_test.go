package admission

import (
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestOneSubmitWaitsForFewEnoughTasks(t *testing.T) {
	job := schema.Job{Spec: &schema.JobSpec{Replicas: 100_000, AfterTask: []schema.JobRef{"1"}}}
	if err := checkTaskWaits([]schema.Job{job, job}); err != nil {
		t.Errorf("two of the largest arrays are refused: %v", err)
	}
	if checkTaskWaits([]schema.Job{job, job, job}) == nil {
		t.Error("three are taken")
	}
}
