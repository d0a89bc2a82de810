package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Impact is what a new configuration does to jobs and the old one would not: from the same
// state and time, with no job arriving and no task ending by itself. Evictions and Stops
// also hold those that a timer puts off.
// Each list of jobs is ordered by id, with new declared jobs last.
type Impact struct {
	// Starts also holds an evicted job that is placed again.
	Starts    []JobImpact `json:"starts"`
	Evictions []JobImpact `json:"evictions"`
	// DistantEvictions are those that a maintenance or a reservation brings about more than a day ahead. No guard counts them.
	DistantEvictions []JobImpact `json:"distant_evictions,omitempty"`
	// Stops are the jobs that the change ends for good, in whole or in part: by removing, replacing or
	// shrinking them, by a shorter time limit, or by their max_wait.
	Stops []JobImpact `json:"stops"`
	// Stranded are the waiting jobs that could run before, and now never can.
	Stranded []JobImpact `json:"stranded"`
	// Violations are the queues, nodes and tasks that are left beyond the new rules.
	Violations []Violation `json:"violations"`
	Moves      []Move      `json:"moves"`
	// LooksAhead is set if the plan could not follow every timer, and says how far it did.
	LooksAhead *schema.Duration `json:"looks_ahead,omitempty"`
	// Horizon is then the time of the first timer that it did not follow.
	Horizon time.Time `json:"horizon,omitzero"`
	// UnreadFiles look like a part of the configuration, and were not read. The command line
	// fills them in, for a plan that stops a job.
	UnreadFiles []string `json:"unread_files,omitempty"`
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
	// Total is set where roles make those tasks unlike, and is what they are charged together.
	// Resources then has the most that any of them is.
	Total schema.Amount `json:"total,omitempty"`
	// Nodes are ordered by name. A job that waits has none.
	Nodes []schema.NodeName `json:"nodes"`
	// RunningFor is the age of the oldest task that is evicted or stopped, and GPUHoursLost
	// the GPU time that they all will have had by then.
	RunningFor   schema.Duration `json:"running_for"`
	GPUHoursLost float64         `json:"gpu_hours_lost"`
	// Message says why. It is empty for a start.
	Message string `json:"message"`
	// DueIn is how long after the plan's time a timer brings the eviction or stop about. It is 0 if none puts it off.
	DueIn schema.Duration `json:"due_in,omitempty"`
	// NeedsApproval marks a stop that the change does not ask for by name, as of a job whose block has merely gone.
	NeedsApproval bool `json:"needs_approval,omitempty"`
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

// Drift is a way in which a node or a declared job differs from the configuration.
type Drift struct {
	Address string `json:"address"`
	Message string `json:"message"`
}
