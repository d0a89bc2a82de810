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
	request, err := admission.NewRetry(caller, job, attachments, onlyFailed)
	if err != nil {
		return err
	}
	return x.Submit(request)
}
