package table

import (
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// readIndexes takes spaces or commas between the ranges.
func readIndexes(_ *workload, job *Job, cell string) (err error) {
	ranges := strings.Fields(strings.ReplaceAll(cell, ",", " "))
	job.Spec.Indexes, err = schema.ParseIndexSet(strings.Join(ranges, ","))
	return err
}

func readPaused(_ *workload, job *Job, cell string) (err error) {
	job.Spec.Paused, err = parseBool(cell)
	return err
}

// followIndexes fills in the replicas and gang that a row's indexes imply, and refuses cells that say otherwise.
func (w *workload) followIndexes(each row, spec *schema.JobSpec) error {
	isGiven := func(name string) bool { return w.column(name) >= 0 && each.cells[w.column(name)] != "" }
	count := spec.Indexes.Len()
	if count > 0 && (isGiven("replicas") && spec.Replicas != count || isGiven("gang") && spec.Gang) {
		return w.errorAt(each, w.column("indexes"), "these indexes need a replicas of %d and a gang of false: leave those two cells empty", count)
	}
	spec.SetIndexes(spec.Indexes)
	return nil
}
