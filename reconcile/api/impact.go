package api

import "github.com/clusterctl/clusterctl/schema"

// Impact is what a new configuration does to jobs and the old one would not: from the same
// state and time, until no eviction is pending, and with nothing else ending.
// Each list of jobs is ordered by id, with new declared jobs last.
type Impact struct {
	// Starts also holds an evicted job that is placed again.
	Starts    []JobImpact `json:"starts"`
	Evictions []JobImpact `json:"evictions"`
	// Stops are the running declared jobs that the change itself removes, replaces or cuts short.
	Stops []JobImpact `json:"stops"`
	// Stranded are the waiting jobs that could run before, and now never can.
	Stranded []JobImpact `json:"stranded"`
	// Violations are the queues, nodes and tasks that are left beyond the new rules.
	Violations []Violation `json:"violations"`
	Moves      []Move      `json:"moves"`
}

// JobImpact is what a change does to some of one job's tasks.
type JobImpact struct {
	// Job is the job's name, or its id if it has none.
	Job string `json:"job"`
	// ID is null for a declared job that the apply itself creates.
	ID    *schema.JobID    `json:"id"`
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user"`
	Tasks int              `json:"tasks"`
	// Resources is what each of those tasks is charged.
	Resources schema.Amount `json:"resources"`
	// Nodes are ordered by name. A stranded job has none.
	Nodes []schema.NodeName `json:"nodes"`
	// RunningFor is the age of the oldest task that is evicted or stopped, and GPUHoursLost
	// the GPU time that they all have had.
	RunningFor   schema.Duration `json:"running_for"`
	GPUHoursLost float64         `json:"gpu_hours_lost"`
	// Message says why. It is empty for a start.
	Message string `json:"message"`
}

// Violation is running work that a configuration would not allow to start.
type Violation struct {
	// Address is a queue's or a node's, or "job." and a job's name or id.
	Address string `json:"address"`
	Message string `json:"message"`
}

// Move is the live jobs that a moved block takes to another queue.
type Move struct {
	From schema.QueueName `json:"from"`
	To   schema.QueueName `json:"to"`
	Jobs []schema.JobID   `json:"jobs"`
}

// Drift is a way in which the nodes differ from the configuration. No apply mends it.
type Drift struct {
	Address string `json:"address"`
	Message string `json:"message"`
}
