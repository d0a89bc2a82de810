package scheduler

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// Restless reports whether the last Schedule ended on its bound of idle passes.
func (s *Scheduler) Restless() bool { return s.passes.isRestless }

// LimitCaches sets the most items that each cache may hold.
func (s *Scheduler) LimitCaches(limit cluster.CacheLimit) { s.cluster.CacheLimit = limit }

// CachedBounds counts what the cache of lower bounds holds, and says how many items it may hold.
func (s *Scheduler) CachedBounds() (items, most int) {
	return s.passes.preemptor.Planner.CachedItems(), s.cluster.CacheItems()
}

// Overlooked returns a pending job for which a search of its own finds room or victims, or 0.
// A pass searches for few jobs, so this shows whether a floor or a failure has ruled out too much.
// It leaves out those that wait their turn with a job of their user and shape.
func (s *Scheduler) Overlooked(now time.Time) schema.JobID {
	type peers struct {
		account *cluster.Account
		user    schema.UserName
		shape   cluster.Shape
	}
	peersOf := func(j *cluster.Job) peers { return peers{j.Account, j.Spec.User, j.Class.Shape()} }
	p, awaitingTurn := s.passes, map[peers]bool{}
	var couldClaim []*cluster.Job
	for _, j := range s.cluster.JobsByID() {
		if policy.GatesOf(s.cluster, j) != 0 {
			continue
		}
		for _, variant := range j.Variants() {
			if variant.Refusal != "" {
				continue
			}
			mustBeTried := !policy.MayShun(s.cluster, j)
			if mustBeTried && policy.WithinLimits(variant, policy.BothMoments...) && !p.isLimitHeld(variant) && p.holds.FindRoom(now, variant) != nil {
				return j.ID
			}
			if !p.mayClaim(variant) {
				continue
			}
			plan, awaitsTurn := p.preemptor.Plan(&policy.Clock{Now: now}, variant)
			awaitingTurn[peersOf(variant)] = awaitingTurn[peersOf(variant)] || awaitsTurn
			if mustBeTried && plan != nil {
				couldClaim = append(couldClaim, variant)
			}
		}
	}
	for _, j := range couldClaim {
		if policy.IsEntitled(j) || !awaitingTurn[peersOf(j)] {
			return j.ID
		}
	}
	return 0
}
