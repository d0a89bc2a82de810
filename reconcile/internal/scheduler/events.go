package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/schema"
)

// These tell the scheduler what has happened. One about a job, an attempt or a node that is gone is ignored.

// Submit adds a job that has its id, a canonical spec and its time of submission, and a dependency for each of its references.
// A declared job waits until the older declared jobs of its name have ended, unless it is Rolling.
func (s *Scheduler) Submit(record schema.Job) {
	dependencies := record.Dependencies
	record.Dependencies = nil
	j := s.cluster.Submit(record)
	if len(dependencies) > 0 || j.Spec.Begin != 0 {
		lifecycle.Await(s.cluster, record.SubmittedAt, j, dependencies)
	}
	if j.Rolling != nil {
		lifecycle.AwaitOlderRuns(s.cluster, j)
	}
	s.cluster.Failures.Submitted(record.Spec.User)
}

// SetDisabledUsers names, in order, those of whom no task starts. Their running ones go on. It keeps the slice.
func (s *Scheduler) SetDisabledUsers(users []schema.UserName) { s.cluster.SetDisabledUsers(users) }

// Reopen makes a finished array live again, with a spec that has more replicas. As if it had
// still been live, only the new tasks run, and those that fewer replicas had cancelled.
func (s *Scheduler) Reopen(now time.Time, record schema.Job) {
	record.Verdict, record.Message, record.EndedAt = "", "", time.Time{}
	record.Evictions, record.Rolling = 0, nil
	record.PausedFor, record.EpilogFailedOn = "", ""
	lifecycle.Resize(s.cluster, now, s.cluster.Add(record))
}

// Cancel stops a live job's tasks, and ends it once they are gone. The newest run of a rollout takes the older ones with it.
func (s *Scheduler) Cancel(now time.Time, id schema.JobID, message string) {
	j := s.cluster.Jobs[id]
	if j == nil || j.Verdict != "" {
		return
	}
	s.cluster.NoteInput()
	if slices.Contains(s.cluster.Rollouts(), j) {
		for _, old := range s.cluster.RunsOf(j.Name) {
			if old.ID < id && old.Verdict == "" {
				lifecycle.Conclude(s.cluster, now, old, schema.JobCancelled, message)
			}
		}
	}
	lifecycle.Conclude(s.cluster, now, j, schema.JobCancelled, message)
}

// DropAdmin makes a live job no longer an admin's. That sways no decision.
func (s *Scheduler) DropAdmin(id schema.JobID) {
	if j := s.cluster.Jobs[id]; j != nil {
		s.cluster.DropAdmin(j)
	}
}

// Started records that an attempt's process runs.
func (s *Scheduler) Started(id schema.AttemptID, at time.Time) {
	if a := s.cluster.Attempt(id); a != nil {
		s.cluster.MarkStarted(a, at)
	}
}

// Observed records how long an attempt has been frozen in all, and the folder that its node keeps for it.
func (s *Scheduler) Observed(id schema.AttemptID, frozen schema.Duration, folder string) {
	if a := s.cluster.Attempt(id); a != nil {
		s.cluster.Observe(a, frozen, folder)
	}
}

// Pulling takes a node's report on an attempt's image. The first digest that any node finds for a tag is the job's.
// It returns true if the job's other tasks may have been waiting for this.
func (s *Scheduler) Pulling(id schema.AttemptID, found schema.Digest, pull *schema.Pull, pulled schema.Duration) (freesOthers bool) {
	a := s.cluster.Attempt(id)
	if a == nil || !a.Job.Spec.HasImage() {
		return false
	}
	isDone := func(pull *schema.Pull) bool { return pull != nil && pull.IsDone }
	hasJustFinished := isDone(pull) && !isDone(a.Record().Pull)
	s.cluster.SetPull(a, pull, pulled)
	hasPinned := found != "" && s.cluster.PinImage(a, found)
	return hasPinned || hasJustFinished && !a.Job.AwaitsImages()
}

// SetIdle takes a node's report of the attempts that meet an idle rule. Its others meet none.
func (s *Scheduler) SetIdle(now time.Time, name schema.NodeName, met map[schema.AttemptID]schema.IdleRule) {
	if n := s.cluster.Nodes[name]; n != nil {
		lifecycle.SetIdle(s.cluster, now, n, met)
	}
}

// Ended records that every process of an attempt is gone, which frees its room.
func (s *Scheduler) Ended(now time.Time, id schema.AttemptID, exit schema.Exit) {
	a := s.cluster.Attempt(id)
	if a == nil {
		return
	}
	if !a.IsStopping {
		s.cluster.NoteInput()
	}
	lifecycle.End(s.cluster, now, a, exit)
}

// SetNode adds a valid node or replaces what is known of it. The attempts on a lost node end,
// and those on a lost device are evicted.
func (s *Scheduler) SetNode(now time.Time, record schema.Node) {
	lifecycle.SetNode(s.cluster, now, record)
}

// RemoveNode forgets a node, as if it had been lost first.
func (s *Scheduler) RemoveNode(now time.Time, name schema.NodeName) {
	if n := s.cluster.Nodes[name]; n != nil {
		lifecycle.RemoveNode(s.cluster, now, n)
	}
}

// ForgiveNode forgets the tasks that have failed on a node.
func (s *Scheduler) ForgiveNode(name schema.NodeName) {
	if n := s.cluster.Nodes[name]; n != nil {
		s.cluster.Failures.Forgive(n.Failures)
	}
}

// SetTime is for a reader of a cluster that is not being scheduled. It changes nothing that must be stored.
func (s *Scheduler) SetTime(now time.Time) {
	s.cluster.Failures.SetTime(now)
	s.cluster.SetTime(now)
}

// EvictNode evicts every task on a node, with the rest of its gang, whatever its queue says.
func (s *Scheduler) EvictNode(now time.Time, name schema.NodeName, why string) {
	if n := s.cluster.Nodes[name]; n != nil {
		s.cluster.NoteInput()
		for _, a := range n.Attempts {
			lifecycle.Evict(s.cluster, now, a.Together(), why)
		}
	}
}

// Reinstate lets the attempts that were lost with some nodes go on, and returns them. See lifecycle.Reinstate.
func (s *Scheduler) Reinstate(now time.Time, returned map[schema.NodeName]Reported) []schema.AttemptID {
	return lifecycle.Reinstate(s.cluster, now, returned)
}

// ReturnTogether says which lost nodes must be back at once for Reinstate. See lifecycle.ReturnTogether.
func (s *Scheduler) ReturnTogether(first schema.NodeName, reportOf func(schema.NodeName) Reported) (returned map[schema.NodeName]Reported, isWhole bool) {
	return lifecycle.ReturnTogether(s.cluster, first, reportOf)
}
