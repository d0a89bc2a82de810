package scheduler

import (
	"slices"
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

// rollAndSettle looks at the rollouts again after any placement, since a task that is placed has a new deadline.
func (s *Scheduler) rollAndSettle(now time.Time) {
	for {
		s.roll(now)
		placements := s.cluster.Activity.Placements
		s.settle(now)
		if s.cluster.Activity.Placements == placements || len(s.cluster.Rollouts()) == 0 {
			return
		}
	}
}

// roll gives each new task the first pick of the room, since a waiting job would take what the old task has left.
func (s *Scheduler) roll(now time.Time) {
	c := s.cluster
	successors := lifecycle.Roll(c, now, func(j *cluster.Job) (isBlocked bool, forGood string) {
		return policy.GatesOf(c, j)&^(policy.NoTaskReady|policy.Claimed) != 0, s.explanations.Hopeless(j)
	}, func(j *cluster.Job) bool {
		c.ResolveShares()
		// Limits are left out, since the old task's part of them comes free.
		return slices.ContainsFunc(j.Variants(), func(variant *cluster.Job) bool {
			return variant.Refusal == "" && s.passes.holds.FindRoom(now, variant) != nil
		})
	})
	for _, j := range successors {
		if policy.GatesOf(c, j) == 0 {
			s.passes.startOutOfTurn(now, j)
		}
	}
}

// AssumeReady makes the placed tasks of each rollout count as started and ready, and reports whether there were any.
// In a rollout that has stopped, it takes only those that were placed just now. It is for a copy that plays the future.
func (s *Scheduler) AssumeReady(now time.Time) (isNews bool) {
	for _, j := range s.cluster.Rollouts() {
		for index := range j.Tasks {
			task := &j.Tasks[index]
			hasChance := j.Rolling.Failure == "" || task.Attempt.PlacedAt.Equal(now)
			if hasChance && task.State.HoldsRoom() && task.Attempt.ReadyAt.IsZero() {
				s.cluster.MarkStarted(j.Attempts[index], now)
				s.cluster.MarkReady(now, j.Attempts[index])
				isNews = true
			}
		}
	}
	return isNews
}
