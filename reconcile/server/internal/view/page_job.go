package view

import (
	"context"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

const maxPanelTasks = 100

// panelOrder is the order in which a job's panel lists its tasks: what needs a look comes first.
var panelOrder = []schema.TaskState{
	schema.TaskFailed, schema.TaskTimedOut, schema.TaskRunning, schema.TaskStarting, schema.TaskStopping,
	schema.TaskPending, schema.TaskCancelled, schema.TaskSucceeded,
}

// JobPanel is one job with a bounded number of its tasks.
type JobPanel struct {
	JobSummary
	JobFacts
	// Charge is what each task is charged.
	Charge schema.Amount
	Roles  []api.JobRole
}

// JobFacts is what the web page shows only of a job that is open.
type JobFacts struct {
	// Tasks are in panelOrder, and then by index.
	Tasks []api.Task `json:"tasks,omitzero"`
	// TaskStates counts all tasks that have ever been placed.
	TaskStates  map[schema.TaskState]int `json:"task_states,omitzero"`
	DueEviction *api.DueEviction         `json:"due_eviction,omitempty"`
	Declared    bool                     `json:"declared,omitempty"`
	// MayCancel and MayReadOutput choose what the page offers. The routes that do those things check again.
	MayCancel     bool `json:"may_cancel,omitempty"`
	MayReadOutput bool `json:"may_read_output,omitempty"`
}

// JobPanel returns the job with that id or name.
func (m Model) JobPanel(ctx context.Context, caller auth.Caller, reference string) (JobPanel, error) {
	return readJob(ctx, m, caller, reference, func(r *Reader, job *schema.Job) (JobPanel, error) {
		tasks, states := panelTasks(job)
		_, refusal := caller.Cancellation(r.Live.Spec, job)
		ownsJobs := caller.Manages() || caller.Role == api.UserRole
		cluster := &r.Live.Spec.Cluster
		return JobPanel{
			JobSummary: r.summarizeJob(job, r.roundExplainer),
			Charge:     cluster.Charge(job.Spec.GroupOf(0).Spec.Resources),
			Roles:      Roles(cluster, caller, job),
			JobFacts: JobFacts{
				Tasks: r.tasks(job, tasks), TaskStates: states, DueEviction: r.dueEviction(job), Declared: job.Declared,
				MayCancel: ownsJobs && refusal == nil && job.Verdict == "", MayReadOutput: caller.CheckMayLookInto(job) == nil,
			},
		}, nil
	})
}

// panelTasks returns the tasks that a panel lists, and counts all that have been placed.
func panelTasks(job *schema.Job) (listed []schema.Task, counts map[schema.TaskState]int) {
	counts = map[schema.TaskState]int{}
	first := map[schema.TaskState][]*schema.Task{}
	for index := range job.Tasks {
		task := &job.Tasks[index]
		if task.Attempt.Number == 0 {
			continue
		}
		counts[task.State]++
		if counts[task.State] <= maxPanelTasks {
			first[task.State] = append(first[task.State], task)
		}
	}
	for _, state := range panelOrder {
		room := maxPanelTasks - len(listed)
		for _, task := range first[state][:min(room, len(first[state]))] {
			listed = append(listed, *task)
		}
	}
	return listed, counts
}

// JobSummary returns the job with that id or name, also if it finished too long ago to be in a Summary.
func (m Model) JobSummary(ctx context.Context, caller auth.Caller, reference string) (JobSummary, error) {
	return readJob(ctx, m, caller, reference, func(r *Reader, job *schema.Job) (JobSummary, error) {
		return r.summarizeJob(job, r.roundExplainer), nil
	})
}
