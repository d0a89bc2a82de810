package schema

import (
	"reflect"
	"time"
)

// ChangeSpec gives a live job a spec that it follows in place. One that is unpaused has waited since now.
func (j *Job) ChangeSpec(now time.Time, spec JobSpec) {
	if j.Spec.Paused && !spec.Paused && !j.Deferred && !j.HasStarted() {
		j.EligibleAt = now
	}
	if j.Spec.Paused && !spec.Paused {
		j.PausedFor, j.EpilogFailedOn = "", ""
	}
	if j.Rolling != nil && !reflect.DeepEqual(j.Spec.Ready, spec.Ready) { // A new test gets a new chance.
		j.Rolling = &Rolling{Since: now}
	}
	j.Spec = &spec
}

// UnsuccessfulTasks returns the indexes of a finished job's tasks that failed, timed out, were cancelled or never ran.
func (j *Job) UnsuccessfulTasks() IndexSet {
	var indexes []int
	for position := range j.Spec.Replicas {
		if position >= len(j.Tasks) || j.Tasks[position].State != TaskSucceeded {
			indexes = append(indexes, j.Spec.IndexAt(position))
		}
	}
	return NewIndexSet(indexes...)
}
