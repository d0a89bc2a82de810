package whatif

import (
	"errors"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// Update previews a change of one job, or returns the scheduler's objection. It uses up the sandbox.
func (s *Sandbox) Update(update scheduler.Update) (api.UpdatePreview, error) {
	job := s.scheduler.Job(update.ID)
	if job == nil {
		return api.UpdatePreview{}, errors.New("it has ended")
	}
	if err := s.scheduler.Update(s.now, update); err != nil {
		return api.UpdatePreview{}, err
	}
	preview := s.schedule()
	preview.State, preview.Message = job.State(), job.Message
	if reason, waits := s.scheduler.Explainer(s.now).Reason(job.ID); waits {
		preview.Reason, preview.Message = reason.Code, reason.Message
	}
	return preview, nil
}

// schedule runs the scheduler, and returns the Starts and the Victims since it last did.
func (s *Sandbox) schedule() api.UpdatePreview {
	s.scheduler.Schedule(s.now)
	changes, events := s.scheduler.TakeChanges()
	preview := api.UpdatePreview{Starts: []api.Start{}, Victims: []api.Victim{}}
	eventsOf := map[schema.JobID][]scheduler.Event{}
	for _, event := range events {
		eventsOf[event.Attempt.Job] = append(eventsOf[event.Attempt.Job], event)
	}
	for _, change := range changes {
		s.addEffects(&preview, change, eventsOf[change.Job.ID])
	}
	return preview
}

// addEffects adds the tasks of one job that have been placed, have claimed room or have been evicted.
func (s *Sandbox) addEffects(preview *api.UpdatePreview, change scheduler.Change, events []scheduler.Event) {
	job := change.Job
	start := api.Start{ID: job.ID, Name: job.Name, Queue: job.Spec.Queue, User: job.Spec.User}
	victim := api.Victim{ID: job.ID, Name: job.Name, Queue: job.Spec.Queue, User: job.Spec.User}
	for _, event := range events {
		switch task := job.Tasks[event.Attempt.Task]; {
		case event.Kind == scheduler.Placed:
			start.Tasks = append(start.Tasks, s.viewTask(job, task))
		case event.Kind == scheduler.StopAsked && task.Attempt.Stop.Cause == schema.StopEvicted:
			victim.Message = s.whyEvicted(job, task.Attempt.Stop)
			victim.Tasks = append(victim.Tasks, s.viewUnstopped(job, task))
		}
	}
	if change.MostReserved > 0 {
		start.Tasks = append(start.Tasks, s.viewClaims(job)...)
	}
	if len(start.Tasks) > 0 {
		preview.Starts = append(preview.Starts, start)
	}
	if len(victim.Tasks) > 0 {
		preview.Victims = append(preview.Victims, victim)
	}
}

// viewClaims shows the room that a job has claimed as the tasks that are placed next.
func (s *Sandbox) viewClaims(job *schema.Job) (tasks []api.Task) {
	if job.Reservation != schema.Claim {
		return nil
	}
	for position := 0; len(tasks) < len(job.Reserved) && position < job.Spec.Replicas; position++ {
		task := schema.Task{Index: position, State: schema.TaskPending}
		if position < len(job.Tasks) {
			task = job.Tasks[position]
		}
		if task.State == schema.TaskPending && task.NotBefore.IsZero() && len(task.Awaits) == 0 {
			task.Attempt = schema.Attempt{Number: task.Attempt.Number + 1, Allocation: job.Reserved[len(tasks)]}
			tasks = append(tasks, s.viewTask(job, task))
		}
	}
	return tasks
}

// viewUnstopped shows a task that has been asked to stop as it was before.
func (s *Sandbox) viewUnstopped(job *schema.Job, task schema.Task) api.Task {
	task.State, task.Attempt.Stop = schema.TaskRunning, nil
	if task.Attempt.StartedAt.IsZero() {
		task.State = schema.TaskStarting
	}
	return s.viewTask(job, task)
}
