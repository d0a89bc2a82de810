package view

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	jobsPerVisit = 10_000
	// archivedPerVisit bounds the archived jobs that are held while they wait for a visit.
	archivedPerVisit = 1000
)

// listing is a list of jobs in the making.
type listing struct {
	scan
	caller  auth.Caller
	query   api.JobQuery
	matcher *jobs.Matcher
	// views has the jobs in memory, newest first, and then those of the archive likewise.
	views   []api.Job
	archive store.Archive
}

// Jobs returns the jobs that a query chooses, by id. The live ones of a list of up to jobsPerVisit are of one
// moment. A longer one takes several visits, and leaves out the jobs that arrive after the first.
func (m Model) Jobs(ctx context.Context, caller auth.Caller, query api.JobQuery) ([]api.Job, error) {
	l := &listing{scan: scan{model: m}, caller: caller, query: query, views: []api.Job{}}
	for before := cmp.Or(query.Before, math.MaxUint64); l.err == nil && before != 0; {
		l.visit(ctx, func(r *Reader) { before = l.takeFromMemory(r, before) })
	}
	if l.err == nil && query.ListsFinished() {
		l.takeFromArchive(ctx)
	}
	if l.err == nil && len(l.views) == 0 && !query.IsZero() && query.Before == 0 {
		l.err = m.Visit(ctx, func(r *Reader) error { return r.CheckNames(query.JobFilter) })
	}
	slices.Reverse(l.views)
	return l.views, l.err
}

func (l *listing) add(r *Reader, job *schema.Job) {
	if l.query.Brief {
		l.views = append(l.views, r.briefJob(l.caller, job))
	} else {
		l.views = append(l.views, r.Job(l.caller, job))
	}
}

// takeFromMemory returns the id before which the next visit goes on, or 0 at the end.
func (l *listing) takeFromMemory(r *Reader, before schema.JobID) schema.JobID {
	if l.matcher == nil {
		l.matcher = jobs.NewMatcher(r.Live.Spec, l.caller, l.query.JobFilter, l.query.ListsFinished())
	}
	l.archive = r.Jobs.Archive() // It is read last, so that a job which moves there meanwhile is not missed.
	left := jobsPerVisit
	for job := range r.Jobs.Before(before, l.matcher.User()) {
		if l.matcher.Matches(job) {
			l.add(r, job)
		}
		left--
		if l.query.Limit > 0 && len(l.views) == l.query.Limit {
			return 0
		}
		if left == 0 {
			return job.ID
		}
	}
	return 0
}

func (l *listing) takeFromArchive(ctx context.Context) {
	search, limit, inMemory := l.matcher.Search(), cmp.Or(l.query.Limit, math.MaxInt), l.views
	search.Before = l.query.Before
	if len(inMemory) == limit {
		search.After = inMemory[limit-1].ID
	}
	var found []*schema.Job
	count, newer := 0, 0
	err := l.model.Archived(ctx, l.archive, search, func(job *schema.Job) bool {
		for newer < len(inMemory) && inMemory[newer].ID >= job.ID {
			newer++
		}
		isListed := newer > 0 && inMemory[newer-1].ID == job.ID
		if !isListed && l.matcher.Matches(job) {
			found = append(found, job)
			count++
		}
		if len(found) == archivedPerVisit {
			scanEach(ctx, &l.scan, found, l.add)
			found = nil
		}
		return l.err == nil && count+newer < limit
	})
	scanEach(ctx, &l.scan, found, l.add)
	l.err = cmp.Or(l.err, err)
	slices.SortFunc(l.views, func(a, b api.Job) int { return cmp.Compare(b.ID, a.ID) })
	l.views = l.views[:min(len(l.views), limit)]
}
