package leader

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

func TestAFloodOfExpiriesIsSpreadOverRoundsThatFollowAtOnce(t *testing.T) {
	s := showing(0, 0, 1).state
	s.Scheduling = true
	job := schema.NewJobSpec()
	job.Command, job.Queue, job.MaxWait = []string{"work"}, "team-0", new(schema.Duration(time.Second))
	s.round.Now = s.round.Now.Add(-time.Minute)
	for range round.MaxExpiries + 1 {
		s.jobs.Create(schema.Job{Spec: new(s.live.Spec.CanonicalJob(job))})
	}
	s.round.Now = s.round.Now.Add(time.Minute)
	s.schedule()
	if delay, isDue := s.nextAlarm(); len(s.scheduler.Jobs()) != 1 || !isDue || delay > 0 {
		t.Fatalf("%d jobs are left, and the next round is in %v", len(s.scheduler.Jobs()), delay)
	}
	s.schedule()
	if expired := s.jobs.CountByState()[schema.JobExpired]; expired != round.MaxExpiries+1 {
		t.Errorf("%d jobs have expired", expired)
	}
}
