package cluster

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// MarkCancelled records that the tasks at some positions of an array are never placed again.
func (c *Cluster) MarkCancelled(j *Job, positions []int) {
	j.CancelledTasks = schema.NewIndexSet(slices.AppendSeq(slices.Clip(positions), j.CancelledTasks.All())...)
	c.journal.jobChanged(j.Job)
	c.jobChanged(j)
}
