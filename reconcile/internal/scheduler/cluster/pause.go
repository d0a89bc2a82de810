package cluster

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Pause starts no more tasks of a job that has had one, as if its user had paused it. The first cause stands.
func (c *Cluster) Pause(j *Job, why string) {
	if j.Spec.Paused || j.Verdict != "" {
		return
	}
	paused := *j.Spec
	paused.Paused = true
	j.Spec, j.PausedFor = &paused, words.Bounded(why)
	c.ReleaseAll(j, schema.Claim)
	c.journal.jobChanged(j.Job)
	c.jobChanged(j)
}

// NoteFailedEpilog records the first node on which an epilog has failed after a task of a job.
func (c *Cluster) NoteFailedEpilog(j *Job, node schema.NodeName) {
	j.EpilogFailedOn = node
	c.journal.jobChanged(j.Job)
}
