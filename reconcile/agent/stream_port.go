//go:build linux

package agent

import (
	"context"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/taskport"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
)

// servePort connects a stream to a port that the task listens on.
func (a *agent) servePort(ctx context.Context, target streamTarget, accept func() (*stream.Conn, error)) error {
	if target.record.Exit != nil {
		return api.Errorf(api.Ended, "the task has ended")
	}
	socket, err := taskport.Dial(ctx, taskport.Task{Supervisor: target.record.Supervisor, UID: target.user.UID}, target.Port)
	if err != nil {
		return api.Errorf(api.NotReady, "%v", err)
	}
	conn, err := accept()
	if err != nil {
		_ = socket.Close()
		return err
	}
	stream.Bridge(ctx, conn, socket)
	return nil
}
