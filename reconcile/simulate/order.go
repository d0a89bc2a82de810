package simulate

import (
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// order resolves the references among a simulation's jobs. A job's id is its place among the arrivals, from 1.
type order struct {
	dependencies map[schema.JobID][]schema.Dependency
	// ended has an entry for each job that another names, which is nil until that job has ended.
	ended map[schema.JobID]*schema.Job
}

// newOrder takes a name for the last earlier job that has it, or else for the first later one.
// The configuration's jobs name each other.
func newOrder(spec *schema.Spec, arrivals []*Job) (order, error) {
	o := order{dependencies: map[schema.JobID][]schema.Dependency{}, ended: map[schema.JobID]*schema.Job{}}
	named, current := map[schema.JobRef][]schema.JobID{}, map[schema.JobRef][]schema.JobID{}
	for index, job := range arrivals {
		name, id := schema.JobRef(job.Name), schema.JobID(index+1)
		named[name] = append(named[name], id)
		if job.isCurrent() {
			current[name] = []schema.JobID{id}
		}
	}
	// Names repeat, so the search for a cycle goes by labels that do not.
	waitsFor := map[schema.JobName][]schema.JobName{}
	label := func(id schema.JobID) schema.JobName {
		return schema.JobName(fmt.Sprintf("%s #%s", arrivals[id-1].Name, id))
	}
	for index, job := range arrivals {
		id, written, candidates := schema.JobID(index+1), &job.Spec, named
		if job.isCurrent() {
			written, candidates = new(spec.Jobs[job.Name]), current
		}
		for requirement, reference := range written.Awaited() {
			other, isFound := nearest(candidates[reference], id)
			if !isFound {
				return o, fmt.Errorf("the job %.80q waits for %.80q, and the workload has no other job of that name", job.Name, reference)
			}
			o.dependencies[id] = append(o.dependencies[id], schema.Dependency{Requires: requirement, Job: other, Name: schema.JobName(reference)})
			o.ended[other] = nil
			waitsFor[label(id)] = append(waitsFor[label(id)], label(other))
		}
	}
	if cycle := schema.FindCycle(waitsFor); cycle != nil {
		return o, fmt.Errorf("the workload's jobs wait for each other, so none could ever start: %s", cycle)
	}
	return o, nil
}

// nearest returns the last of some ascending ids before one, or else the first after it.
func nearest(ids []schema.JobID, to schema.JobID) (schema.JobID, bool) {
	at, isAmong := slices.BinarySearch(ids, to)
	if at > 0 {
		return ids[at-1], true
	}
	if isAmong {
		at++
	}
	if at == len(ids) {
		return 0, false
	}
	return ids[at], true
}

// dependenciesOf is for a job that arrives now.
func (o order) dependenciesOf(id schema.JobID) []schema.Dependency {
	dependencies := o.dependencies[id]
	delete(o.dependencies, id)
	for index := range dependencies {
		dependencies[index].Ended = o.ended[dependencies[index].Job]
	}
	return dependencies
}

// keep takes a job that has ended, for those that are yet to arrive.
func (o order) keep(record *schema.Job) {
	if _, isNamed := o.ended[record.ID]; isNamed {
		o.ended[record.ID] = record
	}
}
