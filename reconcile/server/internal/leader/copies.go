package leader

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxCopiedRecords is about what a server can copy, index and play within a GiB.
const maxCopiedRecords = 300_000

// copyBudget bounds the memory of the plans, applies and rehearsals under way, each of which works on
// copies of the state. They take turns in the order of their arrival, and one alone always may go.
type copyBudget struct {
	room *semaphore.Weighted
	// records counts the nodes, the live jobs and their tasks, as of the last commit.
	records atomic.Int64
}

// take waits for room, and fails only if ctx ends.
func (b *copyBudget) take(ctx context.Context) (release func(), err error) {
	weight := min(b.records.Load(), maxCopiedRecords)
	return func() { b.room.Release(weight) }, b.room.Acquire(ctx, weight)
}
