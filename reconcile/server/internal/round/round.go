// Package round holds what the parts of a leader's state share in one round of its loop: the time,
// the writes to commit, and the requests to wake afterwards.
package round

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store"
)

// MaxExpiries bounds the old records of one kind that a round deletes, and the waiting jobs that it
// lets expire, so that they do not hold up requests.
const MaxExpiries = 1000

// Round is the present round. A leader reuses one for its whole term, and only its loop touches it.
type Round struct {
	// Now is the time of everything that happens in the round. It may be ahead of the true time by Doubt.
	Now   time.Time
	Doubt time.Duration
	// Batch collects the round's writes, which are committed together.
	Batch   store.Batch
	signals []*Signal
}

// SurelyNow is the time by which things are deleted: Now, or earlier while that is in doubt.
func (r *Round) SurelyNow() time.Time { return r.Now.Add(-r.Doubt) }

// RaiseOnCommit raises a signal once the batch is durable.
func (r *Round) RaiseOnCommit(signal *Signal) { r.signals = append(r.signals, signal) }

// Committed raises the round's signals, and empties the batch for the next round.
func (r *Round) Committed() {
	for _, signal := range r.signals {
		signal.Raise()
	}
	r.Batch, r.signals = store.Batch{}, nil
}

// Signal counts the changes to one thing, and wakes those who wait for the next.
type Signal struct {
	Count   uint64
	waiting chan struct{}
}

// Next returns a channel that the next change closes.
func (s *Signal) Next() <-chan struct{} {
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

// Raise counts a change.
func (s *Signal) Raise() {
	s.Count++
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}
