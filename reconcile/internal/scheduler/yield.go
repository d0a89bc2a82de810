package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// settle makes passes, and ends the back-offs after evictions that serve no one: that of a job which
// no longer borrows, and that of a job for which room is left after all others have had their turns.
func (s *Scheduler) settle(now time.Time) {
	if !s.HasWork(now) {
		return
	}
	s.cluster.ResolveShares()
	lifecycle.StopYielding(s.cluster, policy.IsEntitled)
	s.passes.settle(now)
	for lifecycle.StopYielding(s.cluster, func(j *cluster.Job) bool { return policy.IsEntitled(j) || s.hasRoomFor(now, j) }) {
		s.passes.settle(now)
	}
}

func (s *Scheduler) hasRoomFor(now time.Time, j *cluster.Job) bool {
	p := s.passes
	return j.Refusal == "" && policy.WithinLimits(j, policy.BothMoments...) && !p.isLimitHeld(j) && p.preemptor.Finder.Find(j, p.holds.HeldFrom(now, j)).Spots != nil
}

// IsYielding reports whether a live job waits out a back-off after evictions.
func (s *Scheduler) IsYielding(id schema.JobID) bool {
	j := s.cluster.Jobs[id]
	return j != nil && j.IsYielding()
}
