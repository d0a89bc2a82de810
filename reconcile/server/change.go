package server

import (
	"context"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
)

// maxChangeBytes has room for a list of every index that a job can have.
const maxChangeBytes = 2 << 20

// changeJob makes an endpoint of a leader's method that takes the job in the path, and a body.
func changeJob[Request, Answer any](method func(*leader.Leader, context.Context, auth.Caller, string, Request) (Answer, error)) endpoint {
	return exchange(maxChangeBytes, func(c *call, request Request) (Answer, error) {
		return method(c.leader, c.Context(), c.caller, c.PathValue("job"), request)
	})
}
