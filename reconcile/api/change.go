package api

import "github.com/clusterctl/clusterctl/schema"

// The routes that change one job, or run it again.
const (
	// UpdateRoute takes an UpdateRequest and answers with the Job.
	UpdateRoute Route = "POST /v1/jobs/{job}/update"
	// DryRunUpdateRoute takes a JobUpdate and answers with an UpdatePreview.
	DryRunUpdateRoute Route = "POST /v1/jobs/{job}/update/dry-run"
	// RequeueRoute takes a RequeueRequest and answers with the Job.
	RequeueRoute Route = "POST /v1/jobs/{job}/requeue"
	// CancelTasksRoute takes a CancelTasksRequest and answers with the Job. It leaves a task that has ended as it is.
	CancelTasksRoute Route = "POST /v1/jobs/{job}/cancel-tasks"
	// RetryRoute takes a RetryRequest and answers with the new Job.
	RetryRoute Route = "POST /v1/jobs/{job}/retry"
)

// JobUpdate holds new values for a submitted job. What is nil stays as it is.
type JobUpdate struct {
	// TimeLimit counts from the start of each task, also of one that runs.
	TimeLimit *schema.Duration  `json:"time_limit,omitempty"`
	Priority  *int              `json:"priority,omitempty"`
	Queue     *schema.QueueName `json:"queue,omitempty"`
	Paused    *bool             `json:"paused,omitempty"`
}

// UpdateRequest changes a live job.
type UpdateRequest struct {
	Update JobUpdate      `json:"update"`
	Key    IdempotencyKey `json:"key,omitempty"`
}

// UpdatePreview is what an update would lead to at once.
type UpdatePreview struct {
	// State, Reason and Message are the job's afterwards, as in Job.
	State   schema.JobState   `json:"state"`
	Reason  schema.ReasonCode `json:"reason"`
	Message string            `json:"message"`
	// Starts and Victims hold the jobs of which tasks would start or be evicted, by id. The job itself may be in either.
	Starts  []Start  `json:"starts"`
	Victims []Victim `json:"victims"`
}

// Start is a job of which tasks would start.
type Start struct {
	ID    schema.JobID     `json:"id"`
	Name  schema.JobName   `json:"name"`
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user"`
	// Tasks holds those that would get room. A pending one starts there once other tasks have stopped.
	Tasks []Task `json:"tasks"`
}

// RequeueRequest stops a job's running tasks, and has them wait again.
type RequeueRequest struct {
	// Task, if set, is the index of the only task of an array to stop.
	Task *int           `json:"task,omitempty"`
	Key  IdempotencyKey `json:"key,omitempty"`
}

// CancelTasksRequest ends some tasks of an array.
type CancelTasksRequest struct {
	// Tasks are indexes.
	Tasks schema.IndexSet `json:"tasks"`
}

// RetryRequest submits a finished job again, with the script and the environment that it had.
type RetryRequest struct {
	// OnlyFailed leaves out the tasks of an array that have succeeded, and refuses a job that has.
	OnlyFailed bool           `json:"only_failed,omitempty"`
	Key        IdempotencyKey `json:"key,omitempty"`
}
