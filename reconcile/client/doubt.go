package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// retryChange is retry for a request that a person must not repeat blindly. The last try's error,
// such as a refused connection, would hide that an earlier one arrived. check is the command that tells.
func retryChange[Answer any](ctx context.Context, c *Client, timeout time.Duration, request Request, check string) (answer Answer, err error) {
	inDoubt := false
	err = c.repeat(ctx, func() (err error) {
		answer, err = callWithin[Answer](ctx, c, timeout, request)
		inDoubt = inDoubt || leavesDoubt(err)
		return err
	})
	// Any other answer comes from a leader that has looked the request's key up.
	refusal, refused := errors.AsType[*api.Error](err)
	if inDoubt && (IsTemporary(err) || refused && refusal.Code == api.NoSpace) {
		err = fmt.Errorf("%w\nOne try may have taken effect: look at `%s` before you repeat it", err, check)
	}
	return answer, err
}

func leavesDoubt(err error) bool {
	if failure, unreachable := errors.AsType[*unreachableError](err); unreachable {
		return !failure.unsent
	}
	return err != nil && strings.Contains(err.Error(), "may or may not have taken effect")
}
