package admission

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// NewRetry returns the request that submits a finished job again, with the attachments that it has.
// follow is as for SpecForRetry.
func NewRetry(caller auth.Caller, job *schema.Job, follow func(schema.Dependency) schema.JobRef, attachments []store.Attachment, onlyFailed bool) (*Request, error) {
	if err := checkMayRetry(caller, job); err != nil {
		return nil, err
	}
	spec := job.SpecForRetry(follow)
	spec.Paused = false
	switch {
	case !job.Finished():
		return nil, api.Errorf(api.Conflict, "job %s has not ended: wait for that, or start its running tasks over with `clusterctl requeue %s`", job.Label(), job.ID)
	case spec.Input != "":
		return nil, api.Errorf(api.Conflict, "job %s had input or a terminal, which cannot be repeated: start it again with `clusterctl run`", job.Label())
	case onlyFailed && job.Verdict == schema.JobSucceeded:
		return nil, api.Errorf(api.Conflict, "job %s has succeeded, so it has no failed task", job.Label())
	case onlyFailed && spec.IsArray():
		failed := job.UnsuccessfulTasks()
		if len(failed) == 0 {
			return nil, api.Errorf(api.Conflict, "every task of job %s has succeeded", job.Label())
		}
		spec.SetIndexes(failed)
	}
	submission := Submission{Submission: api.Submission{Name: job.Name, Spec: spec}, Attachments: attachments, retried: job}
	return &Request{Submissions: []Submission{submission}, caller: caller}, nil
}

func checkMayRetry(caller auth.Caller, job *schema.Job) error {
	if err := caller.CheckMaySubmit(); err != nil {
		return err
	}
	if !caller.Manages() && !caller.Owns(job) {
		return api.Errorf(api.Forbidden, "job %s is not %s's, and a user retries only their own jobs", job.Label(), caller.Name)
	}
	// The new job has the old one's command and env, so its submitter must be one who may read them.
	if err := caller.CheckMayLookInto(job); err != nil {
		return err
	}
	return CheckSubmitted(job)
}

// markRetry records what a job runs again, if anything. An admin's retry does not make a user's command an admin's.
func (s *Submission) markRetry(job *schema.Job) {
	old := s.retried
	if old == nil {
		return
	}
	job.RetryOf, job.ByAdmin = old.ID, job.ByAdmin && old.ByAdmin
	if size := max(old.SweepSize, old.Spec.Replicas); size != job.Spec.Replicas {
		job.SweepSize = size
	}
}

// CheckSubmitted refuses a declared job.
func CheckSubmitted(job *schema.Job) error {
	if job.Declared {
		return api.Errorf(api.Conflict, "job %s is declared, so it changes only by an apply: edit its block, or run it anew with `clusterctl apply --replace job.%[1]s`", job.Name)
	}
	return nil
}
