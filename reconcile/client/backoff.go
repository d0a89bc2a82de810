package client

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstRetryPause = 50 * time.Millisecond
	// failoverRetryPause lets an agent find a new leader within a second, past a server that is down.
	failoverRetryPause = 500 * time.Millisecond
	// failoverTime is how long the pauses stay that short. Then they grow with the outage, since
	// thousands of agents at that pace would keep a server from recovering.
	failoverTime = 5 * time.Second
)

// LongestRetryPause is the most that an agent should pause.
const LongestRetryPause = 5 * time.Second

// BackOff paces a caller that repeats a Call for as long as it fails. The zero value follows a success.
type BackOff struct {
	pause time.Duration
	since time.Time
}

// HasWaited reports whether the last call failed.
func (b *BackOff) HasWaited() bool { return b.pause != 0 }

// Wait pauses for a random time, so that a cluster's agents do not all return at once. It pauses for
// over half a second only if longest allows. A value from wake, which may be nil, cuts it short.
func (b *BackOff) Wait(ctx context.Context, longest time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(b.next(time.Now(), longest)):
	case <-wake:
	case <-ctx.Done():
	}
}

func (b *BackOff) next(now time.Time, longest time.Duration) time.Duration {
	if !b.HasWaited() {
		b.since = now
	}
	limit := max(failoverRetryPause, min(longest, (now.Sub(b.since)-failoverTime)/2))
	b.pause = min(max(2*b.pause, firstRetryPause), limit)
	return b.pause/2 + rand.N(b.pause/2)
}
