package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// CouldClaim takes a live job for a floor. It also returns when that asks for a pass.
func (s *Scheduler) CouldClaim(now time.Time, id schema.JobID) (could bool, wake time.Time) {
	clock := policy.Clock{Now: now}
	could = s.passes.preemptor.CouldClaim(&clock, s.cluster.Jobs[id])
	return could, clock.Wake
}

// ChangedNodes counts the nodes that some work marks as changed for the caches.
func (s *Scheduler) ChangedNodes(work func()) (count int) {
	before := s.cluster.Revision()
	work()
	for range s.cluster.ChangedSince(before) {
		count++
	}
	return count
}
