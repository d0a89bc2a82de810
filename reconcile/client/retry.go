package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
)

const (
	// maxTries is for a client with one server. With several, only time bounds the tries.
	maxTries     = 5
	firstPause   = 100 * time.Millisecond
	longestPause = 800 * time.Millisecond
)

// unreachableError is a request to which no whole answer came. It may have taken effect.
type unreachableError struct {
	server string
	cause  error
	// plainlyDown says that no connection was made, and that waiting would not have helped.
	plainlyDown bool
	// unsent says that the request cannot have arrived.
	unsent bool
}

func (e *unreachableError) Error() string {
	return fmt.Sprintf("cannot reach the server at %s: %v", e.server, e.cause)
}

func (e *unreachableError) Unwrap() error { return e.cause }

// silenceError is a call that has used up its time.
type silenceError time.Duration

func (e silenceError) Error() string { return "no answer within " + time.Duration(e).String() }

// IsTemporary reports whether err says that the server is out of reach or cannot answer for
// now, so that the same call may succeed later.
func IsTemporary(err error) bool {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Code == api.Unavailable
	}
	return errors.As(err, new(*unreachableError)) || errors.Is(err, stream.ErrBroken)
}

// retry sends a request that is safe to repeat, as repeat describes.
func retry[Answer any](ctx context.Context, c *Client, timeout time.Duration, request Request) (answer Answer, err error) {
	err = c.repeat(ctx, func() (err error) {
		answer, err = callWithin[Answer](ctx, c, timeout, request)
		return err
	})
	return answer, err
}

// repeat calls send for as long as a failover may take. It does not insist on servers that were
// all down from the start, nor on one that was slow to fail. Of several failures, it returns a
// server's own word before a failure to reach one.
func (c *Client) repeat(ctx context.Context, send func() error) error {
	count := len(c.servers.urls)
	var firstFailure time.Time
	var down []error
	var refusal error
	for try, pause := 1, firstPause; ; try++ {
		sent := time.Now()
		err := send()
		if answer, refused := errors.AsType[*api.Error](err); !IsTemporary(err) || refused && answer.AwayNode != "" {
			return err
		}
		if try == 1 {
			firstFailure = time.Now()
		}
		failure, unreachable := errors.AsType[*unreachableError](err)
		switch {
		case !unreachable && time.Since(sent) >= api.LongPoll, count == 1 && (try == maxTries || errors.As(err, new(silenceError))):
			return err
		case !unreachable:
			refusal = err
		case failure.plainlyDown:
			down = append(down, err)
		}
		switch {
		case try == count && len(down) == count:
			return errors.Join(down...)
		case time.Since(firstFailure) > c.timeout && refusal != nil:
			return refusal
		case time.Since(firstFailure) > c.timeout:
			return err
		case try%count != 0: // Another server is next.
			continue
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func callWithin[Answer any](ctx context.Context, c *Client, timeout time.Duration, request Request) (Answer, error) {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, silenceError(timeout))
	defer cancel()
	answer, err := Call[Answer](limited, c, request)
	return answer, explainEnd(ctx, limited, err)
}

// explainEnd names the cause of a call's failure, if that is the caller's ctx or the call's own limit.
func explainEnd(ctx, limited context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if failure, ok := errors.AsType[*unreachableError](err); ok && limited.Err() != nil {
		return &unreachableError{server: failure.server, cause: context.Cause(limited), unsent: failure.unsent}
	}
	return err
}
