package scheduler

import (
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/enforce"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/schema"
)

// These change one live job that has no verdict, at a user's request.

// Update is a change of one job.
type Update struct {
	ID schema.JobID
	// Spec is valid and canonical, and differs from the job's at most in queue, priority, time limit and pause.
	Spec schema.JobSpec
	// MayDelayHolds lets the job's running tasks set back the room that is kept for others.
	MayDelayHolds bool
}

// Update changes a job, running tasks included, or says why not and changes nothing.
func (s *Scheduler) Update(now time.Time, update Update) error {
	c := s.cluster
	c.SetTime(now)
	old := c.Jobs[update.ID]
	isMoved := update.Spec.Queue != old.Spec.Queue
	if len(old.Attempts) == 0 || !isMoved && update.Spec.TimeLimit == old.Spec.TimeLimit {
		return c.Update(now, old, update.Spec, func(*cluster.Job) error { return nil })
	}
	c.ResolveShares()
	outlook := s.passes.holds.OutlookFor(old)
	return c.Update(now, old, update.Spec, func(j *cluster.Job) error {
		err := enforce.CheckTimeLeft(now, j)
		if err == nil && isMoved {
			err = enforce.CheckMove(c, j, old.Queue)
		}
		if err != nil || update.MayDelayHolds {
			return err
		}
		c.ResolveShares()
		if holder, neededAt := outlook.Delayed(isMoved); holder != nil {
			return errDelay(now, holder, neededAt)
		}
		return nil
	})
}

func errDelay(now time.Time, holder *cluster.Job, neededAt time.Time) error {
	when := "as soon as it is free"
	if neededAt.After(now) {
		when = "in " + schema.Duration(neededAt.Sub(now).Truncate(time.Second)).String()
	}
	return fmt.Errorf("it would delay job %s, for which room is held and needed %s: only an operator or an admin may do that", holder.Label(), when)
}

// Requeue stops a job's running tasks, or only the one at a position, which then wait again. That counts as neither a restart nor an eviction.
func (s *Scheduler) Requeue(now time.Time, id schema.JobID, only *int, message string) error {
	if !lifecycle.Requeue(s.cluster, now, s.cluster.Jobs[id], only, message) {
		return errors.New("it has no task that runs and is not stopping already")
	}
	s.cluster.NoteInput()
	return nil
}

// CancelTasks ends the tasks at some positions of a job that is no gang. The others go on.
func (s *Scheduler) CancelTasks(now time.Time, id schema.JobID, positions []int, message string) {
	s.cluster.NoteInput()
	lifecycle.CancelTasks(s.cluster, now, s.cluster.Jobs[id], positions, message)
}
