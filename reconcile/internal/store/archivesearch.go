package store

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Search narrows down the jobs of an Archive. A field that is zero sets no condition.
type Search struct {
	Name schema.JobName
	User schema.UserName
	// IsDeclared goes with a Name.
	IsDeclared bool
	// IDs, Queues and States each list alternatives.
	IDs    []schema.JobID
	Queues []schema.QueueName
	States []schema.JobState
	// After is an id below those that are wanted, and Before one above.
	After, Before schema.JobID
	// EndedAfter only rules out whole pages.
	EndedAfter time.Time
}

// termsOf returns what a search can find a job's page by.
func termsOf(job *schema.Job) []term {
	user, name := job.Spec.User, job.Name
	terms := []term{queueTerm(job.Spec.Queue), Search{User: user}.term()}
	if name != "" {
		terms = append(terms, Search{Name: name}.term(), Search{Name: name, User: user}.term())
	}
	if job.Declared {
		terms = append(terms, Search{Name: name, IsDeclared: true}.term())
	}
	return terms
}

func queueTerm(queue schema.QueueName) term { return termOf("queue", string(queue)) }

func (s Search) term() term {
	if s.IsDeclared {
		return termOf("declared", string(s.Name))
	}
	return termOf("job", string(s.Name), string(s.User))
}

// pagesIn returns the pages that may have a job for the search.
func (s Search) pagesIn(archive Archive) (found []*PageHead) {
	own, queues := s.term(), make([]term, len(s.Queues))
	for index, queue := range s.Queues {
		queues[index] = queueTerm(queue)
	}
	for _, head := range archive.Pages {
		switch {
		case len(s.IDs) > 0 && !slices.ContainsFunc(s.IDs, head.has),
			head.lastID <= s.After,
			s.Before != 0 && head.firstID >= s.Before,
			head.EndedBy().Before(s.EndedAfter),
			(s.Name != "" || s.User != "") && !head.Terms.mayHave(own),
			len(queues) > 0 && !slices.ContainsFunc(queues, head.Terms.mayHave),
			len(s.States) > 0 && !slices.ContainsFunc(s.States, func(state schema.JobState) bool { return head.States[state] > 0 }):
		default:
			found = append(found, head)
		}
	}
	return found
}

// MayHave reports, without reading a page, whether a search could find a job.
func (a Archive) MayHave(search Search) bool { return len(search.pagesIn(a)) > 0 }

func (s Search) wants(page *openPage, row int) bool {
	return (len(s.IDs) == 0 || slices.Contains(s.IDs, page.ID[row])) &&
		page.ID[row] > s.After && (s.Before == 0 || page.ID[row] < s.Before) &&
		(s.Name == "" || page.Name[row] == s.Name) &&
		(s.User == "" || page.User[row] == s.User) &&
		(len(s.Queues) == 0 || slices.Contains(s.Queues, page.Queue[row])) &&
		(len(s.States) == 0 || slices.Contains(s.States, page.State[row]))
}

// pageRow is a job that has yet to be decoded.
type pageRow struct {
	page *openPage
	row  int
}

func (r pageRow) id() schema.JobID { return r.page.ID[r.row] }

// maxPagesPerRead bounds how many pages a search reads ahead. It starts with one, and doubles that.
const maxPagesPerRead = 32

// Archived yields the jobs of a committed archive that a search wants, by descending id, and stops at an error.
// It passes over the pages that have expired since the archive was copied. It is as safe as Heads.
func (t *Term) Archived(ctx context.Context, archive Archive, search Search) iter.Seq2[ArchivedJob, error] {
	return func(yield func(ArchivedJob, error) bool) {
		unread := search.pagesIn(archive)
		slices.SortFunc(unread, func(a, b *PageHead) int { return cmp.Compare(b.lastID, a.lastID) })
		// The ids of pages overlap, so a row waits until no unread page can have a higher one.
		var waiting []pageRow
		for count := 1; len(unread) > 0; count = min(2*count, maxPagesPerRead) {
			heads := unread[:min(count, len(unread))]
			unread = unread[len(heads):]
			rows, err := t.readRows(ctx, heads, search)
			if err != nil {
				yield(ArchivedJob{}, err)
				return
			}
			waiting = append(waiting, rows...)
			slices.SortFunc(waiting, func(a, b pageRow) int { return cmp.Compare(b.id(), a.id()) })
			for len(waiting) > 0 && (len(unread) == 0 || waiting[0].id() > unread[0].lastID) {
				job, err := waiting[0].job()
				waiting[0], waiting = pageRow{}, waiting[1:]
				if err == nil && search.IsDeclared && !job.Declared {
					continue
				}
				if !yield(job, err) || err != nil {
					return
				}
			}
		}
	}
}

func (t *Term) readRows(ctx context.Context, heads []*PageHead, search Search) (rows []pageRow, _ error) {
	stored := values{}
	_, err := t.store.read(ctx, func(view *reader) error {
		for _, head := range heads {
			chunks, err := view.list(ctx, pagePrefix(head.Name))
			if err != nil {
				return err
			}
			maps.Copy(stored, chunks)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		if !stored.hasPage(head) {
			continue
		}
		page, err := stored.openPage(head)
		if err != nil {
			return nil, err
		}
		for row := range page.ID {
			if search.wants(page, row) {
				rows = append(rows, pageRow{page, row})
			}
		}
	}
	return rows, nil
}

func (v values) hasPage(head *PageHead) bool { return v[chunkKey(pagePrefix(head.Name), 0)] != nil }
