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
	if q.id != 0 {
		return store.Search{IDs: []schema.JobID{q.id}}
	}
	return store.Search{Name: q.name, User: q.user, IsDeclared: q.isDeclared}
}

// answer has the id 0 if there is no such job up to the page that asOf names.
type answer struct {
	id   schema.JobID
	asOf store.Milliseconds
}

type recalled struct {
	store.RecalledJob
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
	var byID store.Search // These go in one search, so that a page is read once for all its jobs.
	for asked := range r.open {
		r.answers[asked] = answer{asOf: r.archive.LastName()}
		if asked.id != 0 {
			byID.IDs = append(byID.IDs, asked.id)
		} else if err := r.fetchNamed(ctx, term, asked); err != nil {
			return err
		}
	}
	r.open = nil
	if byID.IDs == nil {
		return nil
	}
	for job, err := range term.Archived(ctx, r.archive, byID) {
		if err == nil {
			err = r.keep(question{id: job.ID}, job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Recall) fetchNamed(ctx context.Context, term *store.Term, asked question) error {
	for job, err := range term.Archived(ctx, r.archive, asked.search()) {
		if err != nil {
			return err
		}
		if r.open[asked](job.Job) {
			return r.keep(asked, job)
		}
	}
	return nil
}

func (r *Recall) keep(asked question, job store.ArchivedJob) error {
	whole, err := job.Recalled()
	r.answers[asked] = answer{job.ID, r.archive.LastName()}
	r.found[job.ID] = &recalled{RecalledJob: whole}
	return err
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
	return x.complete(r.found[known.id]), nil
}

// complete gives a recalled job its attachments. It returns nil if the job has expired meanwhile.
func (x *Index) complete(job *recalled) *schema.Job {
	if !job.isComplete {
		job.attachments, job.isComplete = job.Attachments(&x.attachments)
	}
	if !job.isComplete {
		return nil
	}
	return job.Job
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
