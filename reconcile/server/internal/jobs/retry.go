package jobs

import (
	"cmp"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// Retry submits a finished job again. The two share the stored script and environment.
func (x *Index) Retry(caller auth.Caller, job *schema.Job, onlyFailed bool) error {
	newest := map[schema.JobID]schema.JobRef{}
	var failure error
	for _, dependency := range job.Dependencies {
		id, err := x.newestRunOf(dependency) // It goes on after ErrInArchive, so that one Fetch answers for all.
		newest[dependency.Job], failure = schema.JobRef(id.String()), cmp.Or(failure, err)
	}
	if failure != nil {
		return failure
	}
	referenceFor := func(dependency schema.Dependency) schema.JobRef { return newest[dependency.Job] }
	request, err := admission.NewRetry(caller, job, referenceFor, x.attachmentsOf(job), onlyFailed)
	if err != nil {
		return err
	}
	return x.Submit(request)
}

// newestRunOf names the job that has taken the place of one that was waited for: its last retry, or a
// declared job's new run. Another job that merely has its name has not.
func (x *Index) newestRunOf(dependency schema.Dependency) (schema.JobID, error) {
	id := dependency.Job
	job, err := x.Lookup(id)
	if job == nil || job.Declared {
		id = max(id, x.runs[dependency.Name])
	}
	for x.retries[id] != 0 {
		id = x.retries[id]
	}
	return id, err
}
