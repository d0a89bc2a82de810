package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Explanation is how a job stands, and how it came to.
type Explanation struct {
	Job Job `json:"job"`
	// Wait is set while some of the job's tasks wait.
	Wait *Wait `json:"wait,omitempty"`
	// Borrows is set if the job takes a queue beyond its guarantee, or would once it is placed.
	Borrows *Borrowing `json:"borrows,omitempty"`
	// Attempts holds those on record that have ended, by task and then oldest first.
	Attempts []EndedAttempt `json:"attempts"`
}

// Borrowing is how far a queue is beyond its guarantee of one resource. Each amount names only that resource.
type Borrowing struct {
	Queue     schema.QueueName `json:"queue"`
	Resource  schema.Resource  `json:"resource"`
	Beyond    schema.Amount    `json:"beyond"`
	Guarantee schema.Amount    `json:"guarantee"`
}

// Wait is what stands between a job and its next placement.
type Wait struct {
	// Tasks is how many tasks the placement has: all of a gang, or else one.
	Tasks int `json:"tasks"`
	// Role is the one that lacks room, in a job with roles. Tasks, NodesWithRoom and RuledOut are then about it alone.
	Role schema.RoleName `json:"role,omitempty"`
	// Limits holds each limit that bears on the placement, nearest queue first.
	Limits []Limit `json:"limits"`
	// Nodes counts all nodes. Each has room for a task, or is ruled out by the first cause that applies to it.
	Nodes         int        `json:"nodes"`
	NodesWithRoom int        `json:"nodes_with_room"`
	RuledOut      []RuledOut `json:"ruled_out"`
	// Place is the job's place, from 1, among the WaitingJobs of its queue.
	Place       int `json:"place"`
	WaitingJobs int `json:"waiting_jobs"`
	// Reservation, unless it is empty, says on what terms room is kept on the ReservedNodes.
	Reservation   schema.Reservation `json:"reservation"`
	ReservedNodes []schema.NodeName  `json:"reserved_nodes"`
	Estimate      Estimate           `json:"estimate"`
}

// Limit is a queue's limit, or its user_limit, on one resource. Each amount names only that resource.
type Limit struct {
	Queue    schema.QueueName `json:"queue"`
	PerUser  bool             `json:"per_user"`
	Resource schema.Resource  `json:"resource"`
	Limit    schema.Amount    `json:"limit"`
	Used     schema.Amount    `json:"used"`
	Need     schema.Amount    `json:"need"`
	// Total marks a total_limit.
	Total bool `json:"total,omitempty"`
	// Soft marks a user_limit that the placement's last task may pass.
	Soft bool `json:"soft,omitempty"`
	// Binding says that the limit leaves less than the placement needs.
	Binding bool `json:"binding"`
}

// RuledOut counts the nodes that one clause, resource or state rules out.
type RuledOut struct {
	Cause string `json:"cause"`
	Nodes int    `json:"nodes"`
	// Example is the first of them by name.
	Example schema.NodeName `json:"example"`
}

// Estimate is when a job's next placement is expected.
type Estimate struct {
	// At is zero if there is no estimate.
	At time.Time `json:"at,omitzero"`
	// Seconds is the time from the answer until At, by the server's clock.
	Seconds *int64 `json:"seconds,omitempty"`
	// Message says what the estimate assumes, or why there is none.
	Message string `json:"message"`
}

// EndedAttempt is one run of a task that is over.
type EndedAttempt struct {
	Task    int             `json:"task"`
	Attempt int             `json:"attempt"`
	Node    schema.NodeName `json:"node"`
	// Cause is "exited" for a command that ended by itself, "lost" for one whose end no one
	// saw, "misplaced" for one that its node could not give its room, or else the
	// schema.StopCause for which it was stopped.
	Cause EndCause `json:"cause"`
	// EvictedFor is the job that an eviction made room for.
	EvictedFor schema.JobID `json:"evicted_for,omitzero"`
	// ExitCode is null if no one saw the end.
	ExitCode  *int      `json:"exit_code"`
	Message   string    `json:"message"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at"`
}

// EndCause says why an attempt ended.
type EndCause string

// The causes of an end other than a stop.
const (
	EndExited    EndCause = "exited"
	EndLost      EndCause = "lost"
	EndMisplaced EndCause = "misplaced"
)

// DryRunRequest asks what would become of jobs if they were submitted together now.
type DryRunRequest struct {
	Jobs []Submission `json:"jobs"`
	// Inherited is as in SubmitRequest.
	Inherited *schema.Inheritance `json:"inherited,omitempty"`
}

// Preview is what would become of one job.
type Preview struct {
	Name     schema.JobName   `json:"name"`
	Queue    schema.QueueName `json:"queue"`
	User     schema.UserName  `json:"user"`
	Replicas int              `json:"replicas"`
	// Resources is what each task would be charged.
	Resources schema.Amount `json:"resources"`
	GPUNeeds
	// Roles is as in Job.
	Roles []JobRole `json:"roles,omitempty"`
	// State is the job's just after the submit: running, pending or expired. Reason and Message are as in Job.
	State   schema.JobState   `json:"state"`
	Reason  schema.ReasonCode `json:"reason"`
	Message string            `json:"message"`
	// Tasks holds those that would get room. A pending one starts there once other tasks have stopped.
	Tasks []Task `json:"tasks"`
	// Victims are the jobs that it would evict, by id.
	Victims []Victim `json:"victims"`
	// Wait is set if tasks would wait, for a request's first MaxExplained such jobs.
	Wait *Wait `json:"wait,omitempty"`
}

// MaxExplained is how many of a dry run's jobs get a Wait at most.
const MaxExplained = 100

// Victim is a job of which tasks would be evicted.
type Victim struct {
	ID    schema.JobID     `json:"id"`
	Name  schema.JobName   `json:"name"`
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user"`
	// Message says by what right.
	Message string `json:"message"`
	// Tasks holds the tasks that would be evicted, as they are now.
	Tasks []Task `json:"tasks"`
}
