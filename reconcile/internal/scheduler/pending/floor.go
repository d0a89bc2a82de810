package pending

import (
	"reflect"
	"slices"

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

func (s size) roundedDown() size {
	for part, value := range s {
		s[part] = int64(vector.RoundedDown(schema.Quantity(value)))
	}
	return s
}

// floor is what all jobs of a subqueue ask for: the least of their sizes, in each part on its own, and
// the conditions that they share. The zero value is out of date.
type floor struct {
	size size
	// counts says how many of the sizes are as low as the floor in each part. With a 0, the floor is out of date.
	counts [3]int
	// require lists conditions that all jobs have. There may be more, unless isRequireComplete.
	require           []schema.Condition
	isRequireComplete bool
	// job, unless nil, stands in for the jobs while they have the size jobSize and its priority.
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

// addKind drops the conditions that a new kind lacks.
func (f *floor) addKind(added cluster.Kind) {
	isLacking := func(condition schema.Condition) bool { return !contains(added.Require(), condition) }
	if slices.ContainsFunc(f.require, isLacking) {
		f.require = slices.DeleteFunc(slices.Clone(f.require), isLacking)
		f.job = nil
	}
}

// completeRequire adds the conditions that only kinds which are gone have lacked.
func (f *floor) completeRequire(first cluster.Kind, kinds map[kindKey]*kind) {
	f.isRequireComplete = true
	for _, condition := range first.Require() {
		if !contains(f.require, condition) && allRequire(kinds, condition) {
			f.require = append(slices.Clip(f.require), condition)
			f.job = nil
		}
	}
}

func allRequire(kinds map[kindKey]*kind, condition schema.Condition) bool {
	for key := range kinds {
		if !contains(key.Require(), condition) {
			return false
		}
	}
	return true
}

func contains(conditions []schema.Condition, wanted schema.Condition) bool {
	return slices.ContainsFunc(conditions, func(condition schema.Condition) bool {
		return condition.Attribute == wanted.Attribute && reflect.DeepEqual(condition, wanted)
	})
}

// standIn returns the floor of a subqueue as a job. A job that is alone stands for itself.
func (f *floor) standIn(entries []*entry, kinds map[kindKey]*kind) *cluster.Job {
	first := entries[0]
	if len(entries) == 1 {
		return first.job()
	}
	if !f.isRequireComplete {
		f.completeRequire(first.kind.key.Kind, kinds)
	}
	least := f.least(entries)
	if f.job == nil || f.jobSize != least || f.job.Spec.Priority != first.turn.Priority {
		f.jobSize = least
		f.job = newStandIn(first.job(), least, f.require)
	}
	return f.job
}

func newStandIn(first *cluster.Job, least size, require []schema.Condition) *cluster.Job {
	return cluster.NewFloor(first, cluster.Least{
		CPU: schema.Quantity(least[0]), Memory: schema.Quantity(least[1]), TimeLimit: schema.Duration(least[2]), Require: require,
	})
}
