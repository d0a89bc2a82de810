package jobs

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// Retry submits a finished job again. The two share the stored script and environment.
func (x *Index) Retry(caller auth.Caller, job *schema.Job, onlyFailed bool) error {
	var attachments []store.Attachment
	for _, digest := range x.attachments.ByJob[job.ID].Digests {
		attachments = append(attachments, x.attachments.ByDigest[digest].Attachment)
	}
	request, err := admission.NewRetry(caller, job, x.newestRunOf, attachments, onlyFailed)
	if err != nil {
		return err
	}
	return x.Submit(request)
}

// newestRunOf names the job that has taken the place of one that was waited for: its last retry, or a
// declared job's new run. Another job that merely has its name has not.
func (x *Index) newestRunOf(dependency schema.Dependency) schema.JobRef {
	id := dependency.Job
	if job := x.Get(id); job != nil && job.Declared || job == nil && x.runs[dependency.Name] != 0 {
		id = max(id, x.runs[dependency.Name])
	}
	for x.retries[id] != 0 {
		id = x.retries[id]
	}
	return schema.JobRef(id.String())
}
