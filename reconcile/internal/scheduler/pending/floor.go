package pending

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// size is what varies among the jobs of one kind: a task's CPU, its memory, and its policy.RunTime.
type size [3]int64

func sizeOf(j *cluster.Job) size {
	need := j.Class.Need()
	return size{int64(need[vector.CPU]), int64(need[vector.Memory]), int64(policy.RunTime(j))}
}

func (s size) isAtLeast(other size) bool {
	return s[0] >= other[0] && s[1] >= other[1] && s[2] >= other[2]
}

// floor is the least of some sizes, in each part on its own. The zero value is out of date.
type floor struct {
	size size
	// counts says how many of the sizes are as low as the floor in each part. With a 0, the floor is out of date.
	counts [3]int
	// job stands in for the jobs while they have the size jobSize and its priority.
	job     *cluster.Job
	jobSize size
}

func (f *floor) isCurrent() bool { return min(f.counts[0], f.counts[1], f.counts[2]) > 0 }

func (f *floor) add(added size) {
	if !f.isCurrent() {
		return
	}
	for part, value := range added {
		if value < f.size[part] {
			f.size[part], f.counts[part] = value, 1
		} else if value == f.size[part] {
			f.counts[part]++
		}
	}
}

func (f *floor) remove(removed size) {
	for part, value := range removed {
		if value == f.size[part] {
			f.counts[part]--
		}
	}
}

// least returns the floor of a subqueue's entries.
func (f *floor) least(entries []*entry) size {
	if !f.isCurrent() {
		f.size, f.counts = entries[0].size, [3]int{1, 1, 1}
		for _, e := range entries[1:] {
			f.add(e.size)
		}
	}
	return f.size
}

// standIn returns the floor as a job. A job that is alone stands for itself.
func (f *floor) standIn(entries []*entry) *cluster.Job {
	first := entries[0]
	if len(entries) == 1 {
		return first.job
	}
	current := f.least(entries)
	if f.job == nil || f.jobSize != current || f.job.Spec.Priority != first.turn.Priority {
		least := cluster.Least{CPU: schema.Quantity(current[0]), Memory: schema.Quantity(current[1]), TimeLimit: schema.Duration(current[2])}
		f.job, f.jobSize = cluster.NewFloor(first.job, least), current
	}
	return f.job
}
