package api

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// CancelMatchingRoute takes a CancelRequest and answers with a CancelResult.
const CancelMatchingRoute Route = "POST /v1/cancel"

// JobFilter chooses the jobs that meet all of its conditions.
type JobFilter struct {
	// Mine stands for the caller as the User.
	Mine bool            `json:"mine,omitempty"`
	User schema.UserName `json:"user,omitempty"`
	// Queue includes the queues below it.
	Queue schema.QueueName `json:"queue,omitempty"`
	// Node is one on which a task holds room. In a list with finished jobs, any attempt on record counts.
	Node schema.NodeName `json:"node,omitempty"`
	// States are alternatives.
	States []schema.JobState `json:"states,omitempty"`
	// Since is the earliest time of the submit.
	Since time.Time `json:"since,omitzero"`
	// LiveSince leaves out the jobs that had ended by then.
	LiveSince time.Time `json:"live_since,omitzero"`
}

// JobQuery asks for a list of jobs.
type JobQuery struct {
	JobFilter
	// All adds finished jobs to the live ones, as does a Since, a LiveSince, or a finished state among the States.
	All bool
	// Limit, if not 0, keeps only the newest so many. Before, if not 0, leaves out the jobs from that
	// id on: the first id of one page is the Before of the next.
	Limit  int
	Before schema.JobID
	// Brief gives each job a TaskSummary, and only a few of its Tasks.
	Brief bool
}

// ListsFinished reports whether finished jobs are asked for.
func (q JobQuery) ListsFinished() bool {
	return q.All || !q.Since.IsZero() || !q.LiveSince.IsZero() || slices.ContainsFunc(q.States, schema.JobState.Finished)
}

// JobStates returns every state of a job.
func JobStates() []schema.JobState {
	return []schema.JobState{
		schema.JobPending, schema.JobRunning, schema.JobSucceeded, schema.JobFailed, schema.JobTimedOut, schema.JobCancelled, schema.JobExpired,
	}
}

// IsZero reports whether the filter has no condition.
func (f JobFilter) IsZero() bool {
	return !f.Mine && f.User == "" && f.Queue == "" && f.Node == "" && len(f.States) == 0 && f.Since.IsZero()
}

// Check refuses a filter that cannot be meant.
func (f JobFilter) Check() error {
	if f.Mine && f.User != "" {
		return Errorf(Invalid, "give mine or user, not both")
	}
	for _, state := range f.States {
		if !slices.Contains(JobStates(), state) {
			return Errorf(Invalid, "a job has no state %.40q: the states are %s", state, JobStates())
		}
	}
	return nil
}

// CancelRequest cancels, in one step, the live jobs that a filter chooses and that the caller may
// cancel. The filter must have a condition. Declared jobs are left alone.
type CancelRequest struct {
	Filter JobFilter `json:"filter"`
	// AllUsers allows it to cancel jobs of other users whom the filter does not name. Without it,
	// such a request is a Conflict, and cancels nothing.
	AllUsers bool           `json:"all_users,omitempty"`
	Key      IdempotencyKey `json:"key,omitempty"`
}

// CancelResult says what became of the jobs that matched.
type CancelResult struct {
	// Cancelled is in ascending order. Their tasks may still be stopping.
	Cancelled []schema.JobID `json:"cancelled"`
	// Forbidden counts those that the caller may not cancel, and Declared the declared ones among the rest.
	Forbidden int `json:"forbidden"`
	Declared  int `json:"declared"`
	// Repeated says that an earlier try of the request has done the work. The rest is then empty.
	Repeated bool `json:"repeated,omitempty"`
}
