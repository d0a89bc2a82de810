package web

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

type slowSource struct {
	Source
	held  time.Duration
	err   error
	taken int
}

func (s *slowSource) Summary(ctx context.Context) (*view.Summary, error) {
	s.taken++
	return &view.Summary{Spec: schema.NewSpec(), Held: s.held}, errors.Join(s.err, ctx.Err())
}

func TestViewersShareASummaryForTenTimesItsCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache Cache
		gone, leave := context.WithCancel(t.Context())
		leave()
		view := func(get func(context.Context, Source) (*Snapshot, error), source *slowSource, wantTaken int) {
			t.Helper()
			var viewers sync.WaitGroup
			for range 20 {
				viewers.Go(func() {
					if _, err := get(gone, source); err != nil {
						t.Error(err)
					}
				})
			}
			if viewers.Wait(); source.taken != wantTaken {
				t.Fatalf("%d summaries were taken, want %d", source.taken, wantTaken)
			}
		}
		first, next := &slowSource{held: 300 * time.Millisecond}, new(slowSource)
		view(cache.Fresh, first, 1)
		time.Sleep(2999 * time.Millisecond)
		view(cache.Fresh, first, 1)
		time.Sleep(time.Millisecond)
		view(cache.Latest, first, 1)
		view(cache.Fresh, first, 2)
		view(cache.Latest, next, 1)

		time.Sleep(leastLife + afterlife)
		if synctest.Wait(); cache.last.Load() != nil {
			t.Error("a snapshot that no one looks at is kept")
		}
		next.err = errors.New("deposed")
		if _, err := cache.Latest(t.Context(), next); !errors.Is(err, next.err) {
			t.Errorf("got %v", err)
		}
	})
}
