package api

// HasTask reports whether the job has a task with an index, placed or not.
func (j *Job) HasTask(index int) bool {
	if len(j.Indexes) > 0 {
		return j.Indexes.Has(index)
	}
	// A task that fewer replicas have made surplus stays on record.
	return index >= 0 && (index < j.Replicas || len(j.Tasks) > 0 && index <= j.Tasks[len(j.Tasks)-1].Index)
}

// FirstTask returns the lowest index of the job's tasks.
func (j *Job) FirstTask() int {
	if len(j.Indexes) > 0 {
		return j.Indexes.At(0)
	}
	return 0
}
