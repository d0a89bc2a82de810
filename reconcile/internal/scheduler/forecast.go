package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/schema"
)

// maxForecastSteps bounds how many moments a forecast looks at.
const maxForecastSteps = 20_000

// Forecast returns when a waiting job's next task is placed if no other job arrives, every
// task ends just at its time limit, and a task that is stopped otherwise takes its whole grace.
// It returns false if time limits alone never make room, not within its bound, or not
// before the caller has stopped waiting.
//
// It plays that future on the scheduler, which is of no use afterwards. Give it a copy.
func (s *Scheduler) Forecast(stopped func() bool, now time.Time, id schema.JobID) (time.Time, bool) {
	for _, n := range s.cluster.Nodes {
		if n.Node.Silent { // It will either report or be lost, so its tasks do not stay for ever.
			s.cluster.SetSilent(n, false)
		}
	}
	stopping := make(map[schema.AttemptID]time.Time)
	for _, j := range s.cluster.Jobs {
		for _, a := range j.Attempts {
			noteStopping(stopping, a)
		}
	}
	for step := 0; step < maxForecastSteps && s.cluster.Jobs[id] != nil && !stopped(); step++ {
		s.Schedule(now)
		_, events := s.TakeChanges()
		for _, event := range events {
			if event.Kind == Placed && event.Attempt.Job == id {
				return now, true
			}
			if a := s.cluster.Attempt(event.Attempt); a != nil && event.Kind == StopAsked {
				noteStopping(stopping, a)
			}
		}
		next, _ := s.NextTimer()
		for _, at := range stopping {
			next = cluster.Sooner(next, at)
		}
		if next.IsZero() {
			break
		}
		if next.After(now) {
			now = next
		}
		s.endStopped(now, stopping, id)
	}
	return time.Time{}, false
}

// noteStopping records when an attempt will be gone. One that has used up its time limit goes at once.
func noteStopping(stopping map[schema.AttemptID]time.Time, a *cluster.Attempt) {
	switch stop := a.Record().Stop; {
	case stop == nil:
	case stop.Cause == schema.StopTimeLimit:
		stopping[a.ID()] = stop.At
	default:
		stopping[a.ID()] = stop.Grace.After(stop.At)
	}
}

func (s *Scheduler) endStopped(now time.Time, stopping map[schema.AttemptID]time.Time, waiting schema.JobID) {
	var due []*cluster.Attempt
	for id, at := range stopping {
		if !at.After(now) {
			due = append(due, s.cluster.Attempt(id))
			delete(stopping, id)
		}
	}
	slices.SortFunc(due, cluster.CompareAttempts)
	for _, a := range due {
		exit := schema.Exit{Kind: schema.ExitStopped, At: now}
		if s.succeedsJustInTime(a, waiting) {
			exit.Kind = schema.ExitOwn
		}
		lifecycle.End(s.cluster, now, a, exit)
	}
}

// succeedsJustInTime is true of a task at its time limit whose job others wait for, unless the job
// of the forecast waits for it to fail.
func (s *Scheduler) succeedsJustInTime(a *cluster.Attempt, waiting schema.JobID) bool {
	if a.Record().Stop.Cause != schema.StopTimeLimit || a.Job.IsService || !s.cluster.HasDependants(a.JobID) {
		return false
	}
	j := s.cluster.Jobs[waiting]
	return j == nil || !slices.ContainsFunc(j.Dependencies, func(d schema.Dependency) bool { return d.Job == a.JobID && d.Requires == schema.AfterFailure })
}
