package admission

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// CheckLive refuses a job whose end is certain.
func CheckLive(job *schema.Job) error {
	switch {
	case job.Finished() && job.Declared:
		return api.Errorf(api.Conflict, "job %s has ended (%s): `clusterctl apply --replace job.%[1]s` runs it again", job.Label(), job.Verdict)
	case job.Finished():
		return api.Errorf(api.Conflict, "job %s has ended (%s): `clusterctl retry %s` runs it again", job.Label(), job.Verdict, job.ID)
	case job.Verdict != "":
		return api.Errorf(api.Conflict, "job %s is ending (%s)", job.Label(), job.Verdict)
	}
	return nil
}

// Update holds a change of a job to the rules of a submit, and returns it for the scheduler to judge.
// A pause, a lower priority and a shorter limit ask nothing of the queue, so they pass also where that has since closed.
func Update(spec *schema.Spec, caller auth.Caller, job *schema.Job, update api.JobUpdate) (scheduler.Update, error) {
	if err := caller.CheckNoOrphan(); err != nil {
		return scheduler.Update{}, err
	}
	if _, err := caller.Authority(spec, job, "updates"); err != nil {
		return scheduler.Update{}, err
	}
	changed, err := edited(job, update)
	if err != nil {
		return scheduler.Update{}, err
	}
	if update != (api.JobUpdate{Paused: update.Paused}) {
		err = checkEdited(spec, caller, job, &changed)
	}
	return scheduler.Update{ID: job.ID, Spec: changed, MayDelayHolds: caller.Manages()}, err
}

func edited(job *schema.Job, update api.JobUpdate) (schema.JobSpec, error) {
	changed := *job.Spec
	switch {
	case update == api.JobUpdate{}:
		return changed, api.Errorf(api.Invalid, "the update changes nothing: give a time limit, a priority, a queue or paused")
	case update.TimeLimit != nil && *update.TimeLimit <= 0:
		return changed, api.Errorf(api.Invalid, "a time limit must be above 0")
	case update.Queue != nil && *update.Queue == "":
		return changed, api.Errorf(api.Invalid, "the name of the queue is empty")
	}
	assign(&changed.TimeLimit, update.TimeLimit)
	assign(&changed.Priority, update.Priority)
	assign(&changed.Queue, update.Queue)
	assign(&changed.Paused, update.Paused)
	if err := CheckSubmitted(job); err != nil {
		return changed, err
	}
	return changed, CheckLive(job)
}

func assign[Value any](target, given *Value) {
	if given != nil {
		*target = *given
	}
}

func checkEdited(spec *schema.Spec, caller auth.Caller, job *schema.Job, changed *schema.JobSpec) error {
	if err := Refuse(spec.ValidateJob(job.Name, changed)); err != nil {
		return err
	}
	isMoved, actsForUser := changed.Queue != job.Spec.Queue, caller.Manages() || caller.Owns(job)
	limit := spec.TimeLimitOf(job.Spec)
	asksForMore := changed.Priority > job.Spec.Priority || limit != 0 && spec.TimeLimitOf(changed) > limit
	switch {
	case isMoved && !actsForUser:
		return api.Errorf(api.Forbidden, "job %s is not %s's, and only its user, an operator or an admin moves a job to another queue", job.Label(), caller.Name)
	case !isMoved && !asksForMore:
		return nil
	case actsForUser:
		return checkQueue(spec, caller, changed)
	}
	// The admins of a queue need not be among those who submit to it.
	return checkAdmitted(spec, changed)
}
