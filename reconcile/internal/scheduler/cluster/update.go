package cluster

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Update gives a live job another queue, priority, time limit or pause, and indexes that job alone anew.
// check sees the job as it would be. If it objects, the job is put back and nothing is stored.
// Either way j is of no use afterwards: Jobs has its successor.
func (c *Cluster) Update(now time.Time, j *Job, spec schema.JobSpec, check func(*Job) error) error {
	before, after := copyJob(j.Job), copyJob(j.Job)
	after.ChangeSpec(now, spec)
	isMoved := spec.Queue != before.Spec.Queue
	hasNewLimit := isMoved || spec.TimeLimit != before.Spec.TimeLimit
	stints := map[schema.AttemptID]schema.Stint{}
	for position, a := range j.Attempts {
		stints[a.ID()] = a.stintUntil(now)
		if hasNewLimit && !a.IsStopping {
			after.Tasks[position].Attempt.TimeLimit = c.Spec.TimeLimitOf(&spec)
		}
	}

	j = c.reindex(j, after)
	if err := check(j); err != nil {
		c.reindex(j, before)
		return err
	}

	c.NoteInput()
	c.journal.jobChanged(j.Job)
	for _, a := range j.SortedAttempts() {
		if hasNewLimit {
			c.journal.taskChanged(j.Job, a.Index)
		}
		if isMoved {
			c.dropOutdatedIdleness(a)
			c.journal.recordStints(a.Node, map[schema.AttemptID]schema.Stint{a.ID(): stints[a.ID()]})
		}
	}
	// A claim rests on the job's rights, and on its ending before any held room is needed. The next pass asks anew.
	if hasNewLimit || spec.Priority < before.Spec.Priority || spec.Paused {
		c.ReleaseAll(j, schema.Claim)
	}
	if isMoved {
		c.ReleaseAll(j, schema.Hold)
		c.setPatience(j, nil)
	}
	return nil
}

// reindex puts other content in a job's record, and leaves no trace in the journal.
func (c *Cluster) reindex(j *Job, content schema.Job) *Job {
	record, kept := j.Job, c.journal
	j.Job = new(copyJob(record)) // forget ends what it is given.
	for _, variant := range j.variantJobs {
		variant.Job = j.Job
	}
	c.journal = journal{nodes: kept.nodes}
	c.forget(j)
	kept.nodes = c.journal.nodes
	c.journal = kept

	*record = content
	c.remember(record)
	next := c.Jobs[record.ID]
	next.changedAt = j.changedAt
	return next
}
