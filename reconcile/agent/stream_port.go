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
	port, err := findPort(target)
	if err != nil {
		return err
	}
	socket, err := port.Dial(ctx)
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

// checkPort makes no connection, since a debugger may take only one.
func (a *agent) checkPort(_ context.Context, target streamTarget, accept func() (*stream.Conn, error)) error {
	if _, err := findPort(target); err != nil {
		return err
	}
	_, err := accept()
	return err
}

func findPort(target streamTarget) (taskport.Port, error) {
	if target.Ended { // Until the server knows of an end, it is open whether the task runs again.
		return taskport.Port{}, api.Errorf(api.Ended, "the task has ended")
	}
	port, err := taskport.Find(taskport.Task{Supervisor: target.record.Supervisor, UID: target.user.UID}, target.Port)
	if err != nil {
		return port, api.Errorf(api.NotReady, "%v", err)
	}
	return port, nil
}
