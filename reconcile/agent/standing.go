//go:build linux

package agent

import (
	"context"
	"sync"
	"time"
)

// standing is how long the node cannot have been declared lost. Orders may lie in a socket while
// an agent is paused, and their tasks may meanwhile run elsewhere, even to their end.
type standing struct {
	mutex   sync.Mutex
	until   time.Time
	renewed chan struct{}
}

// renew follows the stops that new orders ask for.
func (s *standing) renew(until time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.renewed != nil {
		close(s.renewed)
	}
	s.until, s.renewed = until, nil
}

// await returns nil once the last orders are known to stand.
func (s *standing) await(ctx context.Context) error {
	for renewed := s.doubt(); renewed != nil; renewed = s.doubt() {
		select {
		case <-renewed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// doubt returns nil while the orders stand, and else what the next ones close.
func (s *standing) doubt() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Now().Before(s.until) {
		return nil
	}
	if s.renewed == nil {
		s.renewed = make(chan struct{})
	}
	return s.renewed
}
