package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

// stopWait is how long a call has to clean up, such as to kill a script, when the agent stops.
const stopWait = time.Second

// slots holds a token for each call that has not returned, which may be for ever.
type slots chan struct{}

// guard makes one call of a provider. One that hangs costs a slot, and one that panics nothing.
func guard[Result any](parent context.Context, running slots, timeout time.Duration, call func(context.Context) (Result, error)) (none Result, _ error) {
	late := fmt.Errorf("no answer within %s", schema.Duration(timeout))
	ctx, cancel := context.WithTimeoutCause(parent, timeout, late)
	defer cancel()
	select {
	case running <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	var result Result
	outcome := survive(func() (err error) {
		defer func() { <-running }()
		result, err = call(ctx)
		return err
	})
	select {
	case err := <-outcome:
		if err != nil {
			return none, cmp.Or(context.Cause(ctx), err)
		}
		return result, nil
	case <-ctx.Done():
		if parent.Err() != nil {
			linger(outcome)
		}
		return none, context.Cause(ctx)
	}
}

// survive runs a provider's code on a goroutine of its own.
func survive(run func() error) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it crashed: %v", cause)
			}
			outcome <- err
		}()
		if err = run(); err != nil {
			// A faulty error, such as a nil pointer, panics here and not in the caller.
			err = errors.New(cmp.Or(err.Error(), "it failed, and does not say why"))
		}
	}()
	return outcome
}

func linger(outcome <-chan error) {
	select {
	case <-outcome: //nolint:errcheck // No one waits for its result any more.
	case <-time.After(stopWait):
	}
}

// watch keeps a watcher running. After a failure, it works again once it has lasted an interval.
func (i *Inventory) watch(ctx context.Context, m *member, watcher providers.Watcher) {
	note := func(err error) {
		i.mutex.Lock()
		defer i.mutex.Unlock()
		i.noteFailure(m, &m.watchFailure, err)
		i.publish()
	}
	for ; ctx.Err() == nil; pause(ctx, interval) {
		outcome, settled := survive(func() error { return watcher.Watch(ctx, m.facts.hint) }), time.After(interval)
		for isRunning := true; isRunning; {
			select {
			case <-settled:
				note(nil)
			case err := <-outcome:
				if isRunning = false; ctx.Err() == nil {
					note(cmp.Or(err, errors.New("it has stopped watching")))
				}
			case <-ctx.Done():
				linger(outcome)
				return
			}
		}
	}
}
