package admission

import (
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestOneSubmitWaitsForFewEnoughTasks(t *testing.T) {
	var job schema.Job
	job.Spec.Replicas = 100_000
	job.Spec.AfterTask = append(job.Spec.AfterTask, "1")
	if err := checkTaskWaits([]schema.Job{job, job}); err != nil {
		t.Errorf("two of the largest arrays are refused: %v", err)
	}
	if checkTaskWaits([]schema.Job{job, job, job}) == nil {
		t.Error("three are taken")
	}
}
