package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/packed"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	leastLife = time.Second
	// lifePerHold keeps the page to about a tenth of the loop's time, however many have it open.
	lifePerHold = 10
	// afterlife is how long an outdated snapshot still answers filters, before it is freed.
	afterlife = 10 * time.Second
)

// Source is a leader. Equal sources are the same term.
type Source interface {
	Summary(context.Context) (*view.Summary, error)
	JobSummary(ctx context.Context, caller auth.Caller, reference string) (view.JobSummary, error)
	Spec(context.Context, schema.Version) (*schema.Spec, error)
}

// Cache shares one snapshot among all viewers. The zero value is ready.
type Cache struct {
	taking sync.Mutex
	last   atomic.Pointer[Snapshot]
	// comparing lets one pair of versions be compared at a time, which bounds the memory for that.
	comparing sync.Mutex
}

// Snapshot is a summary, ready to be sent.
type Snapshot struct {
	source     Source
	summary    *view.Summary
	outdatedAt time.Time
	// nodeCounts says on how many nodes each job holds room.
	nodeCounts map[schema.JobID]int
	// Overview is the answer of OverviewRoute.
	Overview packed.Body
}

// Fresh returns the last snapshot, or takes another if that is outdated.
func (c *Cache) Fresh(ctx context.Context, source Source) (*Snapshot, error) {
	c.taking.Lock()
	defer c.taking.Unlock()
	if last := c.last.Load(); last != nil && last.source == source && time.Now().Before(last.outdatedAt) {
		return last, nil
	}
	// Others wait for it, and a caller that gave up must not make each of them start anew.
	snapshot, err := take(context.WithoutCancel(ctx), source)
	if err != nil {
		return nil, err
	}
	c.last.Store(snapshot)
	outdatedAt := snapshot.outdatedAt // The timer must not keep a snapshot that has been replaced.
	time.AfterFunc(time.Until(outdatedAt)+afterlife, func() {
		if last := c.last.Load(); last != nil && last.outdatedAt.Equal(outdatedAt) {
			c.last.CompareAndSwap(last, nil)
		}
	})
	return snapshot, nil
}

// Latest is Fresh, but takes one that is just outdated too: a filter need not wait for a summary.
func (c *Cache) Latest(ctx context.Context, source Source) (*Snapshot, error) {
	if last := c.last.Load(); last != nil && last.source == source {
		return last, nil
	}
	return c.Fresh(ctx, source)
}

func take(ctx context.Context, source Source) (*Snapshot, error) {
	began := time.Now()
	summary, err := source.Summary(ctx)
	if err != nil {
		return nil, err
	}
	life := max(leastLife, lifePerHold*summary.Held)
	overview, err := packed.New(gzip.DefaultCompression, func(text io.Writer) error {
		return json.NewEncoder(text).Encode(newOverview(summary, began, life))
	})
	return &Snapshot{source: source, summary: summary, nodeCounts: countNodes(summary), outdatedAt: time.Now().Add(life), Overview: overview}, err
}
