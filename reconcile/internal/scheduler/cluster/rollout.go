package cluster

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// RunsOf returns the live declared jobs of a name, oldest first.
func (c *Cluster) RunsOf(name schema.JobName) []*Job { return slices.Clone(c.declared[name]) }

// Rollouts returns, by id, the newest runs that are taking over from older ones.
func (c *Cluster) Rollouts() []*Job {
	return slices.DeleteFunc(slices.Clone(c.rolling), func(j *Job) bool {
		runs := c.declared[j.Name]
		return j.Verdict != "" || runs[len(runs)-1] != j
	})
}

// SetRolling records how far a job's rollout has got. With nil, it is complete.
func (c *Cluster) SetRolling(j *Job, rolling *schema.Rolling) {
	if rolling != nil && *rolling == *j.Rolling {
		return
	}
	j.Rolling = rolling
	if rolling == nil {
		c.rolling = slices.DeleteFunc(c.rolling, func(other *Job) bool { return other == j })
	}
	c.journal.jobChanged(j.Job)
	c.jobChanged(j)
}

// WakeRolloutsAt says when a rollout is next due for a look, if nothing else changes. Zero is never.
func (c *Cluster) WakeRolloutsAt(at time.Time) { c.rolloutsDue = at }

// MarkReady records that a running attempt has passed its job's ready test. A repeated report is ignored.
func (c *Cluster) MarkReady(now time.Time, a *Attempt) {
	if record := a.Record(); record.ReadyAt.IsZero() {
		record.ReadyAt = now
		c.journal.taskChanged(a.Job.Job, a.Index)
		c.noteService(a.Job)
	}
}

// noteService follows a change in whether one of a job's tasks serves.
func (c *Cluster) noteService(j *Job) {
	if j.Declared && len(c.rolling) > 0 {
		c.isSettled = false
	}
}

// countRunning adds 1 or -1 to the jobs that run at or below a queue.
func (q *Queue) countRunning(j *Job, change int) {
	if !q.RunsAnotherRunOf(j, change < 0) {
		q.RunningJobs += change
	}
	if !j.Declared {
		return
	}
	if q.runningRuns == nil {
		q.runningRuns = map[schema.JobName]int{}
	}
	q.runningRuns[j.Name] += change
}

// RunsAnotherRunOf reports whether another run of a declared job runs at or below the queue. isCounted says that this one does.
func (q *Queue) RunsAnotherRunOf(j *Job, isCounted bool) bool {
	return j.Declared && (q.runningRuns[j.Name] > 1 || q.runningRuns[j.Name] == 1 && !isCounted)
}

// RollsOver returns the name whose older runs the job replaces task by task, and so must not evict, or "".
func (j *Job) RollsOver() schema.JobName {
	if j.Rolling == nil {
		return ""
	}
	return j.Name
}
