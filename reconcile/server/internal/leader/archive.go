package leader

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// maxHistoryReaders bounds the requests that read archived jobs or events at once.
const maxHistoryReaders = 8

// startArchiving moves finished jobs to the archive until stop is called. The store of an older
// release, which has none, migrates in the same way: each batch is one commit.
func (l *Leader) startArchiving(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	logger := l.state.Logger
	var worker sync.WaitGroup
	worker.Go(func() {
		for {
			select {
			case <-l.archivingDue:
			case <-ctx.Done():
				return
			}
			if err := guard(logger, func() error { return l.archiveBatch(ctx) }); err != nil {
				logger.Warn("finished jobs stay in memory until the next leader takes over", "error", err)
				return
			}
		}
	})
	return func() {
		cancel()
		worker.Wait()
	}
}

// wakeArchiver is for the loop.
func (l *Leader) wakeArchiver() {
	if l.state.Scheduling && l.state.jobs.IsArchivingDue() {
		select {
		case l.archivingDue <- struct{}{}:
		default:
		}
	}
}

// archiveBatch packs pages outside the loop. A visit fails only as the term ends, which is no error here.
func (l *Leader) archiveBatch(ctx context.Context) (err error) {
	isHeldBack := false
	pages, _ := visit(ctx, l, nil, func(s *state) ([]*store.Page, error) {
		isHeldBack = s.mayYetGoBack()
		if isHeldBack {
			return nil, nil
		}
		return s.jobs.NextPages(), nil
	})
	if isHeldBack {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	for _, page := range pages {
		err = cmp.Or(err, page.Pack())
	}
	if err != nil || len(pages) == 0 {
		return err
	}
	_, _ = visit(ctx, l, func(s *state) error {
		s.jobs.AddPages(pages)
		return nil
	}, noAnswer)
	return nil
}

// mayYetGoBack reports whether there is no archive, and every agent is of the release before it. An upgrade is then
// at its servers, and an older one must still be able to lead.
func (s *state) mayYetGoBack() (hasOldAgents bool) {
	if len(s.jobs.Archive().Pages) > 0 {
		return false
	}
	for name := range s.nodes.Names() {
		node := s.nodes.Get(name)
		if !node.Simulated && node.Has(schema.FeatureSignals) {
			return false
		}
		hasOldAgents = hasOldAgents || !node.Simulated
	}
	return hasOldAgents
}

// readHistory runs some reading of the archive or of the trails in its turn.
func (l *Leader) readHistory(ctx context.Context, read func() error) error {
	if err := l.historyReaders.Acquire(ctx, 1); err != nil {
		return api.Errorf(api.Unavailable, "the server is busy with other requests for finished jobs and events")
	}
	defer l.historyReaders.Release(1)
	if err := read(); err != nil {
		return unreadable(err)
	}
	return nil
}

// searchArchive is the view.Model's Archived.
func (l *Leader) searchArchive(ctx context.Context, archive store.Archive, search store.Search, take func(*schema.Job) bool) error {
	if !archive.MayHave(search) {
		return nil
	}
	return l.readHistory(ctx, func() error {
		for job, err := range l.term.Archived(ctx, archive, search) {
			if err != nil || !take(job.Job) {
				return err
			}
		}
		return nil
	})
}
