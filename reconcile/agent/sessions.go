//go:build linux

package agent

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/image"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
	"github.com/clusterctl/clusterctl/schema"
)

// serveSession joins a client to a command in a task. The supervisor keeps all of a session's state.
func (a *agent) serveSession(ctx context.Context, target streamTarget, accept func() (*stream.Conn, error)) error {
	conn, err := accept()
	if err != nil {
		return err
	}
	return supervisor.ServeSession(target.dir, conn, func(wanted session.Container) (*container.Spec, error) {
		spec, err := a.containerForExec(ctx, target, wanted, conn)
		if supervisor.ReadRecord(target.dir).Exit != nil { // Its images may have been released before this one was taken.
			a.containers.release(target.Attempt)
		}
		return spec, err
	})
}

// containerForExec pulls an image for as long as the client listens to the progress.
func (a *agent) containerForExec(ctx context.Context, target streamTarget, wanted session.Container, client io.Writer) (*container.Spec, error) {
	var mounts []schema.Mount
	for _, each := range wanted.Mounts {
		mount := schema.Mount{Source: each.Source, Target: each.Target, ReadOnly: each.ReadOnly}
		if err := mount.Check(); err != nil {
			return nil, err
		}
		mounts = append(mounts, mount)
	}
	pull, err := a.containers.newPull(schema.ImageRef(wanted.Image), target.user)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer watchPull(pull, func(progress schema.Pull) {
		if session.WriteFrames(client, session.Frame{Kind: session.KindProgress, Payload: []byte("the command is " + progress.String())}) != nil {
			cancel()
		}
	})()
	var pulled image.Image
	digest, err := pull.Resolve(ctx)
	if err == nil {
		pulled, err = pull.Fetch(ctx, digest, target.Attempt)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot pull the image: %w", err)
	}
	return a.containers.specOf(ctx, target.Attempt, target.dir, pulled, mounts)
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
