package view

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// JobSummary is a job without its tasks.
type JobSummary struct {
	ID    schema.JobID     `json:"id"`
	Name  schema.JobName   `json:"name"`
	Queue schema.QueueName `json:"queue"`
	User  schema.UserName  `json:"user"`
	State schema.JobState  `json:"state"`
	// Reason and Message are as in api.Job. A summary that ran out of time leaves them out.
	Reason   schema.ReasonCode `json:"reason"`
	Message  string            `json:"message"`
	Priority int               `json:"priority"`
	Replicas int               `json:"replicas"`
	// Running counts the tasks that hold room, and Node is that of the first.
	Running   int                 `json:"running"`
	Node      schema.NodeName     `json:"node"`
	Command   auth.PrivateCommand `json:"-"`
	RoleCount int                 `json:"role_count,omitempty"`
	api.GPUNeeds
	// Request is what each task, or each of the first role, asks for before the cluster's defaults.
	Request     schema.Amount `json:"-"`
	SubmittedAt time.Time     `json:"submitted_at"`
	EndedAt     time.Time     `json:"ended_at,omitzero"`
	// IsIdle says that idle_gpu has flagged it, and IsPausedByScheduler that its hooks or idle GPUs have paused it.
	IsIdle, IsPausedByScheduler bool `json:"-"`
}

// summarizeJob is what every view of a job starts from. It gives no reason if explain is nil.
func (r *Reader) summarizeJob(job *schema.Job, explain func() *scheduler.Explainer) JobSummary {
	summary := JobSummary{
		ID: job.ID, Name: job.Name, Queue: job.Spec.Queue, User: job.Spec.User, State: job.State(), Message: job.Message,
		Priority: job.Spec.Priority, Replicas: job.Spec.Replicas, Command: auth.CommandOf(job), Request: job.Spec.GroupOf(0).Spec.Resources, RoleCount: len(job.Spec.Roles),
		GPUNeeds: GPUNeedsOf(job), SubmittedAt: job.SubmittedAt, EndedAt: job.EndedAt,
	}
	if job.Finished() {
		return summary
	}
	for index := range job.Tasks {
		if task := &job.Tasks[index]; task.State.HoldsRoom() {
			summary.Running++
			summary.Node = cmp.Or(summary.Node, task.Attempt.Node)
			if pull := task.Attempt.Pull; pull != nil && !pull.IsDone && summary.Message == "" {
				summary.Message = pull.String()
			}
		}
	}
	summary.IsIdle, summary.IsPausedByScheduler = r.Scheduler.IsIdle(job.ID), job.PausedFor != ""
	if explain != nil {
		if reason, waits := explain().Reason(job.ID); waits {
			summary.Reason, summary.Message = reason.Code, reason.Message
		}
	}
	if isRolling(job) && summary.Reason != schema.ReasonReplacing {
		summary.Message = strings.TrimSuffix(job.DescribeRollout(r.Now)+"; "+summary.Message, "; ")
	}
	return summary
}

func isRolling(job *schema.Job) bool { return job.Rolling != nil && job.Verdict == "" }

// Job returns a job as the caller may see it.
func (r *Reader) Job(caller auth.Caller, job *schema.Job) api.Job {
	return r.jobWith(caller, job, job.Tasks)
}

// jobWith is Job with only some of the tasks.
func (r *Reader) jobWith(caller auth.Caller, job *schema.Job, tasks []schema.Task) api.Job {
	summary := r.summarizeJob(job, r.roundExplainer)
	view := api.Job{
		ID: job.ID, Name: job.Name, Queue: summary.Queue, User: summary.User, State: summary.State, Reason: summary.Reason, Message: summary.Message,
		Array: job.Spec.IsArray(), Indexes: job.Spec.Indexes, CancelledTasks: cancelledIndexes(job), Paused: job.Spec.Paused, RetryOf: job.RetryOf,
		Declared: job.Declared, Priority: summary.Priority, Replicas: summary.Replicas, GPUNeeds: summary.GPUNeeds,
		Resources: r.Live.Spec.Cluster.Charge(summary.Request), SubmittedAt: job.SubmittedAt, EndedAt: job.EndedAt,
		Tasks: r.tasks(job, tasks), Revision: r.Revision(job.ID),
	}
	view.Dependencies, view.EligibleAt = job.Dependencies, job.EligibleAt
	if job.Spec.Begin != 0 {
		view.Begin = job.Spec.Begin.Time()
	}
	if isRolling(job) {
		view.Rollout = &api.Rollout{Ready: job.ServingTasks(r.Now), Failure: job.Rolling.Failure}
	}
	view.Roles = Roles(&r.Live.Spec.Cluster, caller, job)
	view.Command, view.ArgumentsHidden = summary.Command.ShownTo(caller)
	view.TimeLimit = r.timeLimitOf(job)
	if caller.CheckMayLookInto(job) == nil {
		view.Workdir, view.Output, view.Error = job.Spec.Workdir, job.Spec.Output, job.Spec.Error
		view.Container, view.Mounts = containerOf(job, job.Spec.GroupOf(0)), job.Spec.Mounts
	}
	if view.Reason == schema.ReasonNoServer && r.ClockWait != 0 {
		view.Message = fmt.Sprintf("the server's clock is far from the cluster's last write, so scheduling waits for at most %s in case it is wrong", schema.Duration(r.ClockWait))
	}
	return view
}

// SingleJob is Job for an answer about one job. It adds what would take too long for each job of a list.
func (r *Reader) SingleJob(caller auth.Caller, job *schema.Job) api.Job {
	view := r.Job(caller, job)
	view.DueEviction = r.dueEviction(job)
	return view
}

// Env returns the env of the job with that id or name. Its own user also sees what it has inherited.
// A role's own variables have the names ROLE.NAME.
func (m Model) Env(ctx context.Context, caller auth.Caller, reference string) (schema.Environment, error) {
	return readJob(ctx, m, caller, reference, func(_ *Reader, job *schema.Job) (schema.Environment, error) {
		if err := caller.CheckMayLookInto(job); err != nil {
			return nil, err
		}
		env := schema.Environment{}
		if job.Inherited != nil && caller.Owns(job) {
			maps.Copy(env, job.Inherited.Env)
		}
		maps.Copy(env, job.Spec.Env)
		for name, role := range job.Spec.Roles {
			for variable, value := range role.Env {
				env[string(name)+"."+variable] = value
			}
		}
		return env, nil
	})
}

// Explanation returns a job and its ended attempts, and leaves out why it waits.
func (r *Reader) Explanation(caller auth.Caller, job *schema.Job) api.Explanation {
	explanation := api.Explanation{Job: r.SingleJob(caller, job), Attempts: []api.EndedAttempt{}}
	if found, borrows := r.Scheduler.Borrows(job.ID); borrows {
		explanation.Borrows = &api.Borrowing{
			Queue: found.Queue, Resource: found.Resource,
			Beyond: schema.Amount{found.Resource: found.Beyond}, Guarantee: schema.Amount{found.Resource: found.Guarantee},
		}
	}
	for _, task := range job.Tasks {
		for _, attempt := range append(slices.Clip(task.Earlier), task.Attempt) {
			if attempt.Exit != nil {
				explanation.Attempts = append(explanation.Attempts, viewEndedAttempt(job.Spec.IndexAt(task.Index), &attempt))
			}
		}
	}
	return explanation
}

func viewEndedAttempt(task int, attempt *schema.Attempt) api.EndedAttempt {
	view := api.EndedAttempt{
		Task: task, Attempt: attempt.Number, Node: attempt.Node, Cause: api.EndExited,
		ExitCode: exitCodeOf(attempt), Message: messageOf(attempt), StartedAt: attempt.StartedAt, EndedAt: attempt.Exit.At,
	}
	switch {
	case attempt.Exit.Kind == schema.ExitLost:
		view.Cause = api.EndLost
	case attempt.Exit.Kind == schema.ExitMisplaced:
		view.Cause = api.EndMisplaced
	case attempt.Exit.Kind == schema.ExitStopped && attempt.Stop != nil:
		view.Cause, view.EvictedFor = api.EndCause(attempt.Stop.Cause), attempt.Stop.For
	case attempt.Exit.Kind == schema.ExitStopped:
		view.Cause = api.EndLost // Only its node asked for the stop.
	}
	return view
}

func (r *Reader) tasks(job *schema.Job, tasks []schema.Task) []api.Task {
	return All(Placed(tasks), func(task schema.Task) api.Task {
		id := schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number}
		task.Index = job.Spec.IndexAt(task.Index)
		node := r.Nodes.Get(task.Attempt.Node)
		if node == nil {
			return TaskOn(schema.Node{}, job, &task)
		}
		view := TaskOn(node.Node, job, &task)
		if task.State.HoldsRoom() {
			view.Usage = node.Usage.Attempt(id)
		}
		if job.Spec.IsService() && task.State == schema.TaskRunning {
			view.Ready = new(task.Serves(job.Spec, r.Now))
			if !*view.Ready {
				view.NotReady = node.Usage.NotReady(id)
			}
		}
		return view
	})
}

// notReady says why a service's running task fails its ready test, or returns "".
func (r *Reader) notReady(job *schema.Job, task *schema.Task) string {
	node := r.Nodes.Get(task.Attempt.Node)
	if node == nil || task.State != schema.TaskRunning || task.Serves(job.Spec, r.Now) {
		return ""
	}
	return node.Usage.NotReady(schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number})
}

func cancelledIndexes(job *schema.Job) schema.IndexSet {
	var indexes []int
	for position := range job.CancelledTasks.All() {
		indexes = append(indexes, job.Spec.IndexAt(position))
	}
	return schema.NewIndexSet(indexes...)
}

// Placed leaves out the tasks that have had no attempt, as those that wait for another job's.
func Placed(tasks []schema.Task) []schema.Task {
	isUnplaced := func(task schema.Task) bool { return task.Attempt.Number == 0 }
	if !slices.ContainsFunc(tasks, isUnplaced) {
		return tasks
	}
	return slices.DeleteFunc(slices.Clone(tasks), isUnplaced)
}

// TaskOn returns a task without what its node has measured.
func TaskOn(node schema.Node, job *schema.Job, task *schema.Task) api.Task {
	attempt := &task.Attempt
	view := api.Task{
		Index: task.Index, Attempt: attempt.Number, State: task.State,
		Node: attempt.Node, Address: cmp.Or(node.Address, string(attempt.Node)), Simulated: node.Simulated,
		GPUs:    All(attempt.GPUs, func(slot schema.GPUSlot) int { return slot.Index }),
		GPUIDs:  All(attempt.GPUs, func(slot schema.GPUSlot) schema.DeviceID { return slot.ID }),
		Devices: copyOf(attempt.Devices), Ports: copyOf(attempt.Ports), StartedAt: attempt.StartedAt,
		Folder: attempt.Folder, Frozen: attempt.Frozen, Pull: attempt.Pull, Pulled: attempt.Pulled, Deadline: deadlineOf(task),
		ExitCode: exitCodeOf(attempt), Message: messageOf(attempt), Eviction: lastEvictionOf(task),
	}
	if job.Spec.SizesItsGPU() {
		view.Charge = copyOf(attempt.Resources)
	}
	if attempt.Exit != nil {
		view.EndedAt, view.OutOfMemory = attempt.Exit.At, attempt.Exit.OutOfMemory
		addUse(&view, &node, attempt)
	}
	for index := range task.Earlier {
		if earlier := &task.Earlier[index]; earlier.Folder != "" {
			view.EarlierFolders = append(view.EarlierFolders, api.AttemptFolder{Attempt: earlier.Number, Node: earlier.Node, Folder: earlier.Folder})
		}
	}
	return view
}

func exitCodeOf(attempt *schema.Attempt) *int {
	if exit := attempt.Exit; exit != nil && exit.Kind != schema.ExitLost && exit.Kind != schema.ExitMisplaced {
		return new(exit.Code)
	}
	return nil
}

// messageOf says why an attempt ends or ended, or has yet to start.
func messageOf(attempt *schema.Attempt) string {
	switch stop, exit := attempt.Stop, attempt.Exit; {
	case stop != nil && stop.Message != "" && (exit == nil || exit.Kind == schema.ExitStopped):
		return stop.Message
	case exit != nil:
		return exit.Message
	case attempt.Pull != nil:
		return attempt.Pull.String()
	default:
		return ""
	}
}

// lastEvictionOf returns a task's last on record, or nil.
func lastEvictionOf(task *schema.Task) *api.Eviction {
	last := evictionOf(&task.Attempt)
	for index := len(task.Earlier) - 1; index >= 0 && last == nil; index-- {
		last = evictionOf(&task.Earlier[index])
	}
	return last
}

func evictionOf(attempt *schema.Attempt) *api.Eviction {
	if !scheduler.IsEvicted(attempt) {
		return nil
	}
	stop := attempt.Stop
	return &api.Eviction{Attempt: attempt.Number, For: stop.For, At: stop.At, Message: EvictionCause(stop)}
}

// EvictionCause says why a task was evicted.
func EvictionCause(stop *schema.Stop) string {
	return strings.TrimPrefix(stop.Message, scheduler.EvictedPrefix)
}
