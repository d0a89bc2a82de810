package jobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/schema"
)

func TestWaitingJobsAreBoundedInBytes(t *testing.T) {
	half := strings.Repeat("x", 1<<19)
	spec := schema.JobSpec{Command: []string{half}, Env: schema.Environment{"K": half[1:]}}
	job, entries, waiting := schema.Job{Spec: new(spec)}, make([]entry, maxWaitingBytes>>20-1), backlog{}
	job.Spec.User = "ann"
	for index := range entries {
		waiting.recount(&entries[index], &job)
	}
	check := func(user schema.UserName, count int, fits bool) {
		t.Helper()
		spec.User = user
		submissions := slices.Repeat([]admission.Submission{{Submission: api.Submission{Spec: spec}}}, count)
		err := waiting.checkRoom(submissions, new(store.Attachments), 1000)
		if fits && err != nil || !fits && !strings.Contains(fmt.Sprint(err), "limit of 256 MiB") {
			t.Errorf("%d more of %s: %v", count, user, err)
		}
	}
	check("ann", 1, true)
	check("ann", 2, false)
	check("bob", 2, true)
	job.Tasks = []schema.Task{{Attempt: schema.Attempt{Number: 1}}}
	waiting.recount(&entries[0], &job)
	check("ann", 2, true)
}

func TestAttachmentsCountOnceAgainstTheBytesOfWaitingJobs(t *testing.T) {
	same, different := make([]admission.Submission, 1000), make([]admission.Submission, 1000)
	for index := range same {
		same[index].Attachments = []store.Attachment{{Digest: "same", Bytes: schema.MaxScriptBytes}}
		different[index].Attachments = []store.Attachment{{Digest: store.Digest(fmt.Sprint(index)), Bytes: schema.MaxScriptBytes}}
	}
	if err := (backlog{}).checkRoom(same, new(store.Attachments), 1000); err != nil {
		t.Errorf("one script: %v", err)
	}
	if err := (backlog{}).checkRoom(different, new(store.Attachments), 1000); !strings.Contains(fmt.Sprint(err), "limit of 256 MiB") {
		t.Errorf("a thousand scripts: %v", err)
	}
}
