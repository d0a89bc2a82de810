package cluster

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// IsDisplaced reports whether an attempt has ended because another job claimed its room.
func IsDisplaced(attempt *schema.Attempt) bool {
	return attempt.Stop != nil && attempt.Stop.For != 0 && attempt.Exit != nil && attempt.Exit.Kind == schema.ExitStopped
}

// Yielding returns, by id, the jobs that wait out a back-off after evictions.
func (p *Partition) Yielding() []*Job { return slices.Clone(p.yielding) }

// noteBackoff follows a change in whether one of the job's tasks waits out a back-off.
func (j *Job) noteBackoff(index int) {
	p := j.Partition
	switch position, isListed := slices.BinarySearchFunc(p.yielding, j, CompareIDs); {
	case isListed && len(j.Backoffs) == 0:
		p.yielding = slices.Delete(p.yielding, position, position+1)
	case !isListed && j.Backoffs[index] != nil && !j.IsArray() && IsDisplaced(&j.Tasks[index].Attempt):
		p.yielding = slices.Insert(p.yielding, position, j)
	}
}

// IsYielding reports whether the job waits out a back-off after evictions.
func (j *Job) IsYielding() bool {
	_, isListed := slices.BinarySearchFunc(j.Partition.yielding, j, CompareIDs)
	return isListed
}
