package cluster

import "slices"

// jobList keeps the live jobs in the order of their ids, which is nearly always that of their arrival.
// Sorting them anew would be a third of the time of a snapshot.
type jobList struct {
	// jobs still has the ended ones.
	jobs       []*Job
	ended      int
	isUnsorted bool
}

func (l *jobList) add(j *Job) {
	l.isUnsorted = l.isUnsorted || len(l.jobs) > 0 && j.ID < l.jobs[len(l.jobs)-1].ID
	l.jobs = append(l.jobs, j)
}

func (l *jobList) remove(j *Job) {
	j.hasEnded = true
	l.ended++
	if l.ended > len(l.jobs)/2 {
		l.dropEnded()
	}
}

func (l *jobList) dropEnded() {
	l.jobs = slices.DeleteFunc(l.jobs, func(j *Job) bool { return j.hasEnded })
	l.ended = 0
}

// JobsByID returns the live jobs.
func (c *Cluster) JobsByID() []*Job {
	l := &c.byID
	if l.ended > 0 {
		l.dropEnded()
	}
	if l.isUnsorted {
		slices.SortFunc(l.jobs, CompareIDs)
		l.isUnsorted = false
	}
	return slices.Clone(l.jobs)
}
