package cluster

import (
	"maps"

	"github.com/clusterctl/clusterctl/schema"
)

// PinImage has an attempt's image stand for a digest in all of its job, unless it has one. It reports whether it did.
func (c *Cluster) PinImage(a *Attempt, digest schema.Digest) bool {
	j := a.Job
	image := j.Spec.GroupOf(a.Index).Spec.Image
	if image == "" || j.DigestOf(image) != "" {
		return false
	}
	pinned := map[schema.ImageRef]schema.Digest{image: digest}
	maps.Copy(pinned, j.Digests)
	j.Digests = pinned
	c.journal.jobChanged(j.Job)
	return true
}

// SetPull records how far an attempt has got with its image. Its time limit stands still until a nil comes after its start.
func (c *Cluster) SetPull(a *Attempt, pull *schema.Pull, pulled schema.Duration) {
	record := a.Record()
	if pull == nil && record.StartedAt.IsZero() { // An agent that has just restarted has yet to take the pull up again.
		pull = record.Pull
	}
	movesEnd := (pull == nil) != (record.Pull == nil) || pulled > record.Pulled
	if !movesEnd && (pull == nil || *pull == *record.Pull) {
		return
	}
	record.Pull = pull
	record.Pulled = max(record.Pulled, pulled)
	c.journal.taskChanged(a.Job.Job, a.Index)
	if movesEnd && a.TimeLimit != nil {
		c.resetTimeLimit(a)
	}
}
