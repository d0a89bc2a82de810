package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// A draft is a snapshot that has been indexed under another configuration, while the live cluster
// went on. Catching up with that indexes only what has changed meanwhile.

// Mark is a point in the history of a cluster's records. The zero mark is the cluster as it was loaded.
type Mark int

// Mark returns the present point, which goes with a Snapshot that is taken now.
func (c *Cluster) Mark() Mark { return c.mark }

func (c *Cluster) nextMark() Mark {
	c.mark++
	return c.mark
}

// TakeChanges returns the jobs that have changed since the last call, by id, and the events in order.
func (c *Cluster) TakeChanges() ([]Change, []Event) {
	changes, events := c.journal.take()
	for _, change := range changes {
		if j := c.Jobs[change.Job.ID]; j != nil {
			j.changedAt = c.nextMark()
		}
	}
	return changes, events
}

// JobsChangedSince returns the live jobs that have arrived or changed after a mark, in no order.
// All changes must have been taken.
func (c *Cluster) JobsChangedSince(since Mark) (ids []schema.JobID) {
	if len(c.journal.changes) > 0 {
		panic("a change has not been taken")
	}
	for _, j := range c.JobsByID() {
		if j.changedAt > since {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

// CatchUp makes a draft what live.Reconfigured would return, and leaves live as it is. The draft
// was made from the snapshot that live had at a mark, and live has not been reconfigured since.
func (c *Cluster) CatchUp(live *Cluster, since Mark, now time.Time, edits Edits) {
	outdated := slices.AppendSeq(live.JobsChangedSince(since), maps.Keys(edits.Updates))
	for j := range live.evictors {
		outdated = append(outdated, j.ID)
	}
	for id := range c.Jobs {
		if live.Jobs[id] == nil {
			outdated = append(outdated, id)
		}
	}
	slices.Sort(outdated)
	outdated = slices.Compact(outdated)

	for _, id := range outdated {
		if j := c.Jobs[id]; j != nil {
			c.forget(j)
		}
	}
	c.SetDisabledUsers(live.disabledUsers)
	c.copyNodes(live, since)
	c.followCards()
	c.setMix(live.Mix, c.Mix.Stored != live.Mix.Stored)

	c.setBook(live.meters.book.Clone())
	change := reconfiguration{Edits: edits, previous: live.Spec, journal: journal{nodes: maps.Clone(live.journal.nodes)}}
	for _, id := range outdated {
		if j := live.Jobs[id]; j != nil {
			record := new(copyJob(j.Job))
			change.edit(record)
			c.remember(record)
		}
	}
	change.finish(c) // It replaces the journal, and so drops what forget has put there.
	c.recordStints(presentStints(now, live.NodesByName()...))
}

// forget takes a job out of every sum and index, by the steps that end a job.
func (c *Cluster) forget(j *Job) {
	c.SetVerdict(j, schema.JobCancelled, "")
	c.ReleaseAll(j, j.Reservation)
	for _, a := range j.SortedAttempts() {
		c.detach(a)
	}
	for index := range j.Tasks {
		c.SetFinal(j, index, schema.TaskCancelled)
	}
	c.Finish(time.Time{}, j)
}

// remember indexes a job that may be older than others.
func (c *Cluster) remember(record *schema.Job) {
	j := c.indexJob(record)
	c.jobChanged(j)
	if j.Declared {
		for _, run := range c.declared[j.Name] {
			c.jobChanged(run)
		}
	}
}

// copyNodes follows the nodes that have come, changed or gone since a mark.
func (c *Cluster) copyNodes(live *Cluster, since Mark) {
	for _, n := range live.NodesByName() {
		if n.changedAt > since {
			c.indexNode(n.Record())
		}
	}
	for name, n := range c.Nodes {
		if live.Nodes[name] == nil {
			c.RemoveNode(n)
		}
	}
}
