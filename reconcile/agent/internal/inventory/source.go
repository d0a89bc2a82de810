package inventory

import (
	"context"
	"time"
)

// hintPause keeps a watcher that never rests from having Discover called without a break.
const hintPause = 100 * time.Millisecond

// source is one question that is put to one provider again and again.
type source struct {
	ask     func(context.Context) (answer, error)
	timeout time.Duration
	// requests takes a channel to close after the next call, and hints a wish for a call soon.
	requests chan chan struct{}
	hints    chan struct{}
	running  slots

	// The Inventory's mutex guards the rest.
	heard    bool
	lastGood answer
	failure  string
}

func newSource(timeout time.Duration, ask func(context.Context) (answer, error)) *source {
	return &source{ask: ask, timeout: timeout, requests: make(chan chan struct{}), hints: make(chan struct{}, 1), running: make(slots, 1)}
}

func (s *source) poll(ctx context.Context, consult func()) {
	var waiting []chan struct{}
	for ctx.Err() == nil {
		consult()
		for _, done := range waiting {
			close(done)
		}
		waiting = s.awaitTurn(ctx)
	}
}

// awaitTurn returns after the interval, or sooner with all the requests that one call can serve.
func (s *source) awaitTurn(ctx context.Context) (waiting []chan struct{}) {
	select {
	case done := <-s.requests:
		waiting = append(waiting, done)
	case <-s.hints:
		pause(ctx, hintPause)
	case <-time.After(interval):
	case <-ctx.Done():
	}
	for {
		select {
		case done := <-s.requests:
			waiting = append(waiting, done)
		case <-s.hints:
		default:
			return waiting
		}
	}
}

func (s *source) hint() {
	select {
	case s.hints <- struct{}{}:
	default:
	}
}

// refresh returns after a call that began after it did, or once ctx has ended.
func (s *source) refresh(ctx context.Context) {
	done := make(chan struct{})
	select {
	case s.requests <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
