package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// Replaced is the message of a run whose place another has taken.
const Replaced = lifecycle.Replaced

// Ready records that an attempt has passed its job's ready test.
func (s *Scheduler) Ready(now time.Time, id schema.AttemptID) {
	if a := s.cluster.Attempt(id); a != nil {
		s.cluster.MarkReady(now, a)
	}
}

// RunsOf returns the live declared jobs of a name, oldest first and on the same terms as Job. A rollout has several.
func (s *Scheduler) RunsOf(name schema.JobName) (records []*schema.Job) {
	for _, j := range s.cluster.RunsOf(name) {
		records = append(records, j.Job)
	}
	return records
}

// roll gives each new task the first pick of the room, since the line would take what its predecessor has left.
func (s *Scheduler) roll(now time.Time) {
	c := s.cluster
	successors := lifecycle.Roll(c, now, func(j *cluster.Job) (isBlocked bool, forGood string) {
		return policy.GatesOf(c, j)&^(policy.NoTaskReady|policy.Claimed) != 0, s.explanations.Hopeless(j)
	})
	for _, j := range successors {
		if policy.GatesOf(c, j) == 0 {
			s.passes.startOutOfTurn(now, j)
		}
	}
}

// AssumeReady makes an attempt that was just placed count as started and ready. It is for a copy that plays the future.
func (s *Scheduler) AssumeReady(now time.Time, id schema.AttemptID) {
	if a := s.cluster.Attempt(id); a != nil {
		s.cluster.MarkStarted(a, now)
		s.cluster.MarkReady(now, a)
	}
}
