package leader

import (
	"context"
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/schema"
)

// Signal sends a signal to the running tasks of the job with that id or name, or to none of them.
func (l *Leader) Signal(ctx context.Context, caller auth.Caller, reference string, request api.SignalRequest) (api.Job, error) {
	signal, err := schema.ParseSignal(string(request.Signal))
	if err != nil {
		return api.Job{}, api.Errorf(api.Invalid, "%v", err)
	}
	digest := fmt.Appendf(nil, "signal %q %s %t", reference, signal, request.OnlyExec)
	if request.Task != nil {
		digest = fmt.Append(digest, " ", *request.Task)
	}
	write := func(s *state) error {
		s.collect()
		job, err := s.jobs.Find(caller, reference)
		if err != nil {
			return err
		}
		if !caller.Manages() && !caller.Owns(job) {
			return api.Errorf(api.Forbidden, "job %s is not %s's, and a user signals only their own jobs", job.Label(), caller.Name)
		}
		tasks, err := s.tasksToSignal(job, request.Task)
		if err == nil {
			s.trail.ActOnJob(caller, api.EventSignal, job, string(signal))
		}
		for _, task := range tasks {
			s.scheduler.Signal(s.round.Now, schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number}, signal, request.OnlyExec)
			s.nodes.OrdersChanged(task.Attempt.Node)
		}
		return err
	}
	return actOnce(ctx, l, caller, request.Key, digest, write, func(s *state) (api.Job, error) {
		job, err := s.jobs.Find(caller, reference)
		if err != nil {
			return api.Job{}, err
		}
		return s.reader.Job(caller, job), nil
	})
}

// tasksToSignal leaves out a task that is still starting: its program could not have a handler yet.
func (s *state) tasksToSignal(job *schema.Job, only *int) (running []*schema.Task, _ error) {
	tasks, subject := job.Tasks, "no task of job "+job.Label()+" is running"
	if only != nil {
		position, err := jobs.TaskPosition(job, *only)
		if err != nil {
			return nil, err
		}
		tasks = tasks[min(position, len(tasks)):min(position+1, len(tasks))]
		subject = fmt.Sprintf("task %d of job %s is not running", *only, job.Label())
	}
	for index := range tasks {
		switch task := &tasks[index]; {
		case task.State == schema.TaskStarting && job.Spec.IsGang():
			return nil, api.Errorf(api.Conflict, "task %d of job %s is still starting, so no signal was sent", task.Index, job.Label())
		case !task.State.HoldsRoom() || task.Attempt.StartedAt.IsZero():
		case !s.nodes.Get(task.Attempt.Node).Has(schema.FeatureSignals):
			return nil, api.Errorf(api.Conflict, "the agent of node %s must be upgraded to pass on signals, so none was sent", task.Attempt.Node)
		default:
			running = append(running, task)
		}
	}
	if len(running) == 0 {
		return nil, api.Errorf(api.Conflict, "%s, so no signal was sent", subject)
	}
	return running, nil
}
