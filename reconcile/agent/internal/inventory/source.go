package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/providers"
)

// source is one question that is put to one provider again and again.
type source struct {
	name    string
	ask     func(context.Context) (answer, error)
	timeout time.Duration
	// requests takes a channel to close after the next call. It is nil for a source that cannot be hurried.
	requests chan chan struct{}
	// running holds a token for as long as a call has not returned, which may be for ever.
	running chan struct{}

	// The Inventory's mutex guards the rest.
	heard    bool
	lastGood answer
	failure  string
}

func factsSource(provider providers.Provider, timeout time.Duration) *source {
	return &source{
		name: provider.Name(), timeout: timeout, running: make(chan struct{}, 1),
		ask: func(ctx context.Context) (answer, error) {
			facts, err := provider.Discover(ctx)
			return answer{Facts: facts}, err
		},
	}
}

func portsSource(name string, lister providers.PortLister, timeout time.Duration) *source {
	return &source{
		name: name, timeout: timeout, running: make(chan struct{}, 1), requests: make(chan chan struct{}),
		ask: func(ctx context.Context) (answer, error) {
			ports, err := lister.BusyPorts(ctx)
			return answer{busyPorts: ports}, err
		},
	}
}

func (s *source) poll(ctx context.Context, interval time.Duration, take func(answer, error)) {
	var waiting []chan struct{}
	for {
		found, err := s.call(ctx)
		if ctx.Err() != nil {
			return
		}
		take(found, err)
		for _, done := range waiting {
			close(done)
		}
		waiting = s.awaitTurn(ctx, interval)
	}
}

// awaitTurn returns after the interval, or sooner with all the requests that one call can serve.
func (s *source) awaitTurn(ctx context.Context, interval time.Duration) (waiting []chan struct{}) {
	select {
	case done := <-s.requests:
		waiting = append(waiting, done)
	case <-time.After(interval):
	case <-ctx.Done():
	}
	for {
		select {
		case done := <-s.requests:
			waiting = append(waiting, done)
		default:
			return waiting
		}
	}
}

func (s *source) refresh(ctx context.Context) {
	if s.requests == nil {
		return
	}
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

// call asks once. A provider that hangs costs one goroutine, and one that panics nothing.
func (s *source) call(ctx context.Context) (answer, error) {
	late := fmt.Errorf("no answer within %s", s.timeout)
	if ctx.Err() != nil || len(s.running) > 0 {
		return answer{}, late
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var found answer
	outcome := make(chan error, 1)
	s.running <- struct{}{}
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it crashed: %v", cause)
			}
			<-s.running
			outcome <- err
		}()
		found, err = s.ask(ctx)
	}()
	select {
	case err := <-outcome:
		return found, err
	case <-ctx.Done():
		return answer{}, late
	}
}
