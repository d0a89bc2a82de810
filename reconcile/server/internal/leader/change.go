package leader

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/receipts"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/whatif"
	"github.com/clusterctl/clusterctl/schema"
)

// jobRequest is a request about one job. Its JSON tells a repeat from another request with the same key.
type jobRequest struct {
	Route      api.Route
	Reference  string
	Key        api.IdempotencyKey
	Update     api.JobUpdate
	OnlyFailed bool
	Task       *int `json:",omitempty"`
}

// changeJob carries out a request once, and answers with the job whose id change returns.
func (l *Leader) changeJob(ctx context.Context, caller auth.Caller, request jobRequest, change func(*state, *schema.Job) (schema.JobID, error)) (api.Job, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return api.Job{}, err
	}
	receipt, err := receipts.Blank(caller, request.Key, encoded)
	if err != nil {
		return api.Job{}, err
	}
	write := func(s *state) error {
		s.collect() // Attempts that ended earlier in this round are charged to the queue that the job had then.
		return s.receipts.Once(receipt, func() error {
			job, err := s.jobs.Find(caller, request.Reference)
			if err == nil {
				receipt.FirstJob, err = change(s, job)
			}
			return err
		})
	}
	return act(ctx, l, caller, write, func(s *state) (api.Job, error) {
		job, err := s.repeatedJob(receipt.FirstJob)
		if err != nil {
			return api.Job{}, err
		}
		return s.reader.SingleJob(caller, job), nil
	})
}

// Update changes a submitted job.
func (l *Leader) Update(ctx context.Context, caller auth.Caller, reference string, request api.UpdateRequest) (api.Job, error) {
	asked := jobRequest{Route: api.UpdateRoute, Reference: reference, Key: request.Key, Update: request.Update}
	return l.changeJob(ctx, caller, asked, func(s *state, job *schema.Job) (schema.JobID, error) {
		update, err := admission.Update(s.live.Spec, caller, job, request.Update)
		if err != nil {
			return 0, err
		}
		if err := s.scheduler.Update(s.round.Now, update); err != nil {
			return 0, errNotUpdated(job.Label(), err)
		}
		s.trail.ActOnJob(caller, api.EventUpdate, job, describeUpdate(request.Update))
		for position := range job.Tasks {
			if task := &job.Tasks[position]; task.State.HoldsRoom() {
				s.nodes.OrdersChanged(task.Attempt.Node)
			}
		}
		return job.ID, nil
	})
}

func describeUpdate(update api.JobUpdate) string {
	var parts []string
	if update.Queue != nil {
		parts = append(parts, "queue "+string(*update.Queue))
	}
	if update.Priority != nil {
		parts = append(parts, fmt.Sprint("priority ", *update.Priority))
	}
	if update.TimeLimit != nil {
		parts = append(parts, "time limit "+update.TimeLimit.String())
	}
	if update.Paused != nil {
		parts = append(parts, map[bool]string{true: "paused", false: "resumed"}[*update.Paused])
	}
	return strings.Join(parts, ", ")
}

func errNotUpdated(label string, why error) error {
	return api.Errorf(api.Conflict, "job %s cannot be changed so: %v", label, why)
}

// DryRunUpdate says what Update would lead to, or refuses as it would. It changes nothing.
func (l *Leader) DryRunUpdate(ctx context.Context, caller auth.Caller, reference string, asked api.JobUpdate) (preview api.UpdatePreview, err error) {
	var update scheduler.Update
	var label string
	check := ifValid(caller, func(s *state) error {
		job, err := s.jobs.Find(caller, reference)
		if err == nil {
			label = job.Label()
			update, err = admission.Update(s.live.Spec, caller, job, asked)
		}
		return err
	})
	err = l.inSandbox(ctx, check, func(sandbox *whatif.Sandbox) (err error) {
		if preview, err = sandbox.Update(update); err != nil {
			return errNotUpdated(label, err)
		}
		return nil
	})
	return preview, err
}

// Requeue stops a job's running tasks, which then wait again.
func (l *Leader) Requeue(ctx context.Context, caller auth.Caller, reference string, request api.RequeueRequest) (api.Job, error) {
	asked := jobRequest{Route: api.RequeueRoute, Reference: reference, Key: request.Key, Task: request.Task}
	return l.changeJob(ctx, caller, asked, func(s *state, job *schema.Job) (schema.JobID, error) {
		who, err := caller.Authority(s.live.Spec, job, "requeues")
		if err == nil {
			err = admission.CheckLive(job)
		}
		if err != nil {
			return 0, err
		}
		if job.Spec.Input != "" {
			return 0, api.Errorf(api.Conflict, "job %s cannot be requeued: its input cannot be repeated", job.Label())
		}
		only, what, err := taskToRequeue(job, request.Task)
		if err != nil {
			return 0, err
		}
		if err := s.scheduler.Requeue(s.round.Now, job.ID, only, "requeued by "+who); err != nil {
			return 0, api.Errorf(api.Conflict, "job %s cannot be requeued: %v", job.Label(), err)
		}
		s.trail.ActOnJob(caller, api.EventRequeue, job, what)
		return job.ID, nil
	})
}

// taskToRequeue returns the position of the task with an index, and words for it. With no index, both are zero.
func taskToRequeue(job *schema.Job, index *int) (*int, string, error) {
	if index == nil {
		return nil, "", nil
	}
	if job.Spec.IsGang() {
		return nil, "", api.Errorf(api.Invalid, "job %s is a gang, whose tasks are requeued together", job.Label())
	}
	position, err := jobs.TaskPosition(job, *index)
	return &position, fmt.Sprint("task ", *index), err
}

// Retry submits a finished job again.
func (l *Leader) Retry(ctx context.Context, caller auth.Caller, reference string, request api.RetryRequest) (api.Job, error) {
	asked := jobRequest{Route: api.RetryRoute, Reference: reference, Key: request.Key, OnlyFailed: request.OnlyFailed}
	return l.changeJob(ctx, caller, asked, func(s *state, job *schema.Job) (schema.JobID, error) {
		id := s.jobs.NextID()
		return id, s.noteSubmits(caller, func() error { return s.jobs.Retry(caller, job, request.OnlyFailed) })
	})
}

// CancelTasks ends some tasks of an array. It needs no key, since a second time changes nothing.
func (l *Leader) CancelTasks(ctx context.Context, caller auth.Caller, reference string, request api.CancelTasksRequest) (api.Job, error) {
	return l.changeJob(ctx, caller, jobRequest{Reference: reference}, func(s *state, job *schema.Job) (schema.JobID, error) {
		message, err := caller.Cancellation(s.live.Spec, job)
		if err != nil {
			return 0, err
		}
		positions, err := positionsToCancel(job, request.Tasks)
		if err == nil && job.Verdict == "" && slices.ContainsFunc(positions, func(position int) bool { return isLeftToCancel(job, position) }) {
			s.trail.ActOnJob(caller, api.EventCancel, job, "tasks "+request.Tasks.String())
			s.scheduler.CancelTasks(s.round.Now, job.ID, positions, message)
		}
		return job.ID, err
	})
}

// isLeftToCancel reports whether a task has neither ended nor been cancelled.
func isLeftToCancel(job *schema.Job, position int) bool {
	if position >= len(job.Tasks) {
		return true
	}
	state := job.Tasks[position].State
	return !job.CancelledTasks.Has(position) && (state == schema.TaskPending || state.HoldsRoom())
}

func positionsToCancel(job *schema.Job, tasks schema.IndexSet) (positions []int, err error) {
	switch {
	case len(tasks) == 0:
		return nil, api.Errorf(api.Invalid, "the request names no task")
	case job.Spec.IsGang():
		return nil, api.Errorf(api.Invalid, "the tasks of job %s are a gang, and end only together: cancel the whole job", job.Label())
	}
	for index := range tasks.All() {
		position, err := jobs.TaskPosition(job, index)
		if err != nil {
			return nil, err
		}
		positions = append(positions, position)
	}
	return positions, admission.CheckSubmitted(job)
}
