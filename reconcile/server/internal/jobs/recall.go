package jobs

import (
	"context"
	"errors"

	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// ErrInArchive is a lookup that cannot be answered from memory. The loop must not wait for etcd, so the
// request's own goroutine calls Fetch on its Recall, and then tries again.
var ErrInArchive = errors.New("the job must first be read from the archive")

// Recall is what one request has asked of the archive, and been told. The zero value is ready for use.
type Recall struct {
	answers map[question]answer
	// open holds the questions that Fetch is to answer from archive.
	open    map[question]func(*schema.Job) bool
	archive store.Archive
	found   map[schema.JobID]*recalled
}

// question asks for the job with the highest id. It is the part of a store.Search that lookups use.
type question struct {
	id         schema.JobID
	name       schema.JobName
	user       schema.UserName
	isDeclared bool
	// isAnyones tells a question for all users from one for a caller with no name.
	isAnyones bool
}

func (q question) search() store.Search {
	return store.Search{ID: q.id, Name: q.name, User: q.user, IsDeclared: q.isDeclared}
}

// answer has the id 0 if there is no such job up to the page that asOf names.
type answer struct {
	id   schema.JobID
	asOf store.Milliseconds
}

type recalled struct {
	store.ArchivedJob
	// attachments is good once isComplete.
	attachments []store.Attachment
	isComplete  bool
}

// Serve has the index's lookups use a request's Recall, until the next call.
func (x *Index) Serve(recall *Recall) { x.recall = recall }

// Fetch answers the open questions. It is for outside the loop.
func (r *Recall) Fetch(ctx context.Context, term *store.Term) error {
	if r.answers == nil {
		r.answers, r.found = map[question]answer{}, map[schema.JobID]*recalled{}
	}
	for asked, accepts := range r.open {
		best := answer{asOf: r.archive.LastName()}
		for job, err := range term.Archived(ctx, r.archive, asked.search()) {
			if err != nil {
				return err
			}
			if accepts(job.Job) {
				best.id, r.found[job.ID] = job.ID, &recalled{ArchivedJob: job}
				break
			}
		}
		r.answers[asked] = best
	}
	r.open = nil
	return nil
}

// ask returns the archived job with the highest id that meets a question and a test, if that id is above another.
// The test is the same whenever a request asks that question, and must be safe outside the loop.
func (x *Index) ask(asked question, above schema.JobID, accepts func(*schema.Job) bool) (*schema.Job, error) {
	r := x.recall
	known := r.answers[asked]
	search := asked.search()
	search.After = max(above, known.id)
	if x.archive.After(known.asOf).MayHave(search) {
		if r.open == nil {
			r.open = map[question]func(*schema.Job) bool{}
		}
		r.open[asked], r.archive = accepts, x.archive
		return nil, ErrInArchive
	}
	if known.id <= above {
		return nil, nil
	}
	return x.complete(r.found[known.id])
}

// complete gives a recalled job its attachments. It returns nil if the job has expired meanwhile.
func (x *Index) complete(job *recalled) (_ *schema.Job, err error) {
	if !job.isComplete {
		job.attachments, job.isComplete, err = job.Attachments(&x.attachments)
	}
	if !job.isComplete {
		return nil, err
	}
	return job.Job, nil
}

// attachmentsOf returns those of a job that a lookup has returned.
func (x *Index) attachmentsOf(job *schema.Job) (attachments []store.Attachment) {
	if x.entries[job.ID] == nil {
		return x.recall.found[job.ID].attachments
	}
	for _, digest := range x.attachments.ByJob[job.ID].Digests {
		attachments = append(attachments, x.attachments.ByDigest[digest].Attachment)
	}
	return attachments
}
