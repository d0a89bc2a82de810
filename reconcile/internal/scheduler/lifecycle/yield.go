package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/schema"
)

// A large job that is evicted again and again yields: it waits out a back-off, in which others get the room.
// The back-off doubles with each eviction from the second on. A run as long as the longest starts it over.
const (
	firstYield   = 15 * time.Minute
	longestYield = 8 * time.Hour
)

// largePart is the part of the capacity from which a single task is large. A gang always is.
// A small job keeps little from others, and fills gaps that would stay idle without it.
const largePart = 0.1

func isLarge(c *cluster.Cluster, j *cluster.Job) bool {
	c.ResolveShares()
	return j.Class.Tasks > 1 || j.Partition.Tree.Size(j.Class.Total) >= largePart
}

// EvictionsInARow counts a task's newest attempts that other jobs have evicted after a short run.
func EvictionsInARow(task *schema.Task) (count int) {
	for _, attempt := range slices.Backward(append(slices.Clip(task.Earlier), task.Attempt)) {
		stop := attempt.Stop
		if stop == nil || stop.For == 0 || stop.At.Sub(attempt.PlacedAt) >= longestYield {
			break
		}
		count++
	}
	return count
}

// yieldsUntil returns the end of the back-off of some tasks that have been interrupted together, or zero.
// An array does not yield: its tasks go one at a time, and its others would take their place.
func yieldsUntil(c *cluster.Cluster, now time.Time, j *cluster.Job, tasks []schema.Task) time.Time {
	task, _ := worstTask(tasks)
	if j.IsArray() || !cluster.IsDisplaced(&task.Attempt) {
		return time.Time{}
	}
	evictions := EvictionsInARow(task)
	if evictions < 2 || !isLarge(c, j) {
		return time.Time{}
	}
	return now.Add(min(firstYield<<(evictions-2), longestYield))
}

// StopYielding ends the back-off of each yielding job of which a variant meets a test, and reports whether there was one.
func StopYielding(c *cluster.Cluster, test func(*cluster.Job) bool) (hasStopped bool) {
	for _, p := range c.Partitions {
		for _, j := range p.Yielding() {
			if j.Account != nil && slices.ContainsFunc(j.Variants(), test) {
				endBackoffs(c, j)
				hasStopped = true
			}
		}
	}
	return hasStopped
}

func endBackoffs(c *cluster.Cluster, j *cluster.Job) {
	for _, index := range slices.Sorted(maps.Keys(j.Backoffs)) {
		c.Requeue(j, index, time.Time{})
	}
}
