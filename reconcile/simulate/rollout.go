package simulate

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// joinRollout has each run of a service that can roll take over from the runs of it that are still live.
// A workload does not say that a former run was a service, so one with no duration counts as that, on the terms of today's block.
func (s *simulation) joinRollout(next *Job, record *schema.Job, spec *schema.JobSpec) {
	block := s.Spec.Jobs[next.Name]
	if !next.Declared || !block.CanRoll() {
		return
	}
	if next.Former {
		service := *spec
		service.Restart, service.Rollout, service.Ready = block.Restart, block.Rollout, block.Ready
		if !service.CanRoll() || next.hasDuration() || !slices.Equal(service.Indexes, block.Indexes) {
			return
		}
		*spec, record.Declared = service, true
	}
	if len(s.scheduler.RunsOf(next.Name)) > 0 {
		record.Rolling = &schema.Rolling{Since: s.now}
	}
}

func (j *Job) hasDuration() bool {
	takesTime := func(duration *schema.Duration) bool { return duration != nil && *duration > 0 }
	return j.Duration != nil || slices.ContainsFunc(j.TaskDurations, takesTime)
}

// passReadyTest is for an attempt that has just started.
func (s *simulation) passReadyTest(id schema.AttemptID) {
	record := s.scheduler.Job(id.Job)
	if record.Spec.Ready != nil {
		s.scheduler.Ready(s.now, id)
	}
	s.isRolloutDue = s.isRolloutDue || record.Rolling != nil
}
