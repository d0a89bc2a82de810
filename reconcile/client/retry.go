package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

const (
	maxTries   = 5
	firstPause = 100 * time.Millisecond
)

// unreachableError is a request to which no whole answer came. It may have taken effect.
type unreachableError struct {
	server string
	cause  error
}

func (e *unreachableError) Error() string {
	return fmt.Sprintf("cannot reach the server at %s: %v", e.server, e.cause)
}

func (e *unreachableError) Unwrap() error { return e.cause }

// IsTemporary reports whether err says that the server is out of reach or cannot answer for
// now, so that the same call may succeed later.
func IsTemporary(err error) bool {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Code == api.Unavailable
	}
	return errors.As(err, new(*unreachableError))
}

// retry sends a request that is safe to repeat, a few times if need be. It does not insist on
// a server that was down from the start, or that was slow to fail.
func retry[Answer any](ctx context.Context, c *Client, timeout time.Duration, request Request) (Answer, error) {
	lastTry := time.Now().Add(c.timeout / 2)
	for try := 1; ; try++ {
		answer, err := callWithin[Answer](ctx, c, timeout, request)
		if !IsTemporary(err) || time.Now().After(lastTry) || try == 1 && neverConnected(err) || try == maxTries {
			return answer, err
		}
		select {
		case <-time.After(firstPause << (try - 1)):
		case <-ctx.Done():
			return answer, ctx.Err()
		}
	}
}

func callWithin[Answer any](ctx context.Context, c *Client, timeout time.Duration, request Request) (Answer, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := Call[Answer](limited, c, request)
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case err != nil && limited.Err() != nil:
		err = &unreachableError{server: c.server, cause: fmt.Errorf("no answer within %s", timeout)}
	}
	return answer, err
}

func neverConnected(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
