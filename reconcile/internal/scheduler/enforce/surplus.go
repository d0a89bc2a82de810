package enforce

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// surplus is the jobs by which a queue is past its max_running_jobs.
type surplus struct {
	queue   *cluster.Queue
	running int
	jobs    []*cluster.Job
}

func (s surplus) describe() string {
	return fmt.Sprintf("runs %s, %d over its max_running_jobs of %d", words.Count(s.running, "job"), len(s.jobs), *s.queue.MaxRunningJobs)
}

// surpluses takes the first jobs of running, for the deepest queue first. A job that one
// queue has too many of no longer counts for those above.
func surpluses(c *cluster.Cluster, running func() []*cluster.Attempt) (found []surplus) {
	taken := map[*cluster.Job]bool{}
	for _, q := range deepestFirst(c) {
		if q.MaxRunningJobs == nil || q.RunningJobs <= *q.MaxRunningJobs {
			continue
		}
		var jobs []*cluster.Job
		seen := map[*cluster.Job]bool{}
		for _, a := range running() {
			if j := a.Job; !a.IsStopping && j.Rolling == nil && !seen[j] && !taken[j] && q.Includes(j.Queue) {
				jobs = append(jobs, j)
				seen[j] = true
			}
		}
		if over := len(jobs) - *q.MaxRunningJobs; over > 0 {
			found = append(found, surplus{q, len(jobs), jobs[:over]})
			for _, j := range jobs[:over] {
				taken[j] = true
			}
		}
	}
	return found
}

func deepestFirst(c *cluster.Cluster) []*cluster.Queue {
	depth := func(q *cluster.Queue) (depth int) {
		for ; q != nil; q = q.Parent {
			depth++
		}
		return depth
	}
	return slices.SortedFunc(maps.Values(c.Queues), func(a, b *cluster.Queue) int { return cmp.Or(depth(b)-depth(a), cmp.Compare(a.Name, b.Name)) })
}

func queueAddress(q *cluster.Queue) schema.Address {
	return schema.Address{Type: schema.QueueBlock, Name: string(q.Name)}
}
