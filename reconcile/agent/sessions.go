//go:build linux

package agent

import (
	"context"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
)

// serveSession joins a client to a command in a task. The supervisor keeps all of a session's state.
func (a *agent) serveSession(_ context.Context, target streamTarget, accept func() (*stream.Conn, error)) error {
	conn, err := accept()
	if err != nil {
		return err
	}
	return supervisor.ServeSession(target.dir, conn)
}

// countAbsences is called whenever the leader has answered, and so a client could have reached the node.
func (a *agent) countAbsences() {
	if time.Since(a.absencesCountedAt) < time.Minute {
		return
	}
	a.absencesCountedAt = time.Now()
	for _, attempt := range a.attempts {
		go supervisor.CountMinute(attempt.dir)
	}
}
