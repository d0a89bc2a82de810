//go:build linux

package agent

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
)

// streamStartWait is how long a stream waits for an attempt that is about to start.
const streamStartWait = 5 * time.Second

// streamTarget is the attempt that a stream leads to. It has started or ended.
type streamTarget struct {
	protocol.StreamRequest
	dir    string
	record supervisor.Record
	user   account.Account
}

// streamHandler serves one stream, which is closed when it returns. It refuses the stream by
// returning an error instead of calling accept. ctx ends when the agent stops, which breaks the stream.
type streamHandler func(a *agent, ctx context.Context, target streamTarget, accept func() (*stream.Conn, error)) error

var streamHandlers = map[api.StreamKind]streamHandler{
	api.ExecStream: (*agent).serveSession,
	api.PortStream: (*agent).servePort,
	api.PortCheck:  (*agent).checkPort,
}

// serveStream takes or refuses the stream that a request asks for.
func (a *agent) serveStream(ctx context.Context, asked protocol.LogRequest) {
	request := *asked.Stream
	if _, isRepeat := a.streams.LoadOrStore(request.ID, struct{}{}); isRepeat {
		return
	}
	defer a.streams.Delete(request.ID)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var conn *stream.Conn
	err := a.handleStream(ctx, request, func() (*stream.Conn, error) {
		dial := client.Request{Route: protocol.StreamRoute, Name: string(a.Name), Query: url.Values{"id": {string(request.ID)}}}
		connection, _, err := client.Upgrade(ctx, a.caller.Load(), dial)
		if err != nil {
			return nil, err
		}
		conn = stream.New(connection)
		context.AfterFunc(ctx, conn.Abort)
		return conn, nil
	})
	switch {
	case conn == nil:
		a.refuseStream(ctx, asked.ID, err)
	case err != nil:
		a.Logger.Debug("a stream failed", "attempt", request.Attempt.String(), "error", err)
	case ctx.Err() == nil:
		_ = conn.Close()
		select { // On a slow link, the last bytes take longer than Close waits.
		case <-conn.Done():
		case <-ctx.Done():
		}
	}
}

func (a *agent) refuseStream(ctx context.Context, id protocol.LogRequestID, cause error) {
	refusal, hasCode := errors.AsType[*api.Error](cause)
	switch {
	case cause == nil, hasCode:
	case client.IsTemporary(cause):
		refusal = &api.Error{Code: api.Unavailable, Message: cause.Error()}
	default:
		refusal = &api.Error{Code: api.Conflict, Message: cause.Error()}
	}
	// The server asks again if the refusal does not arrive.
	_, _ = call[struct{}](ctx, a, protocol.LogAnswerRoute, protocol.LogAnswer{ID: id, StreamRefusal: refusal})
}

func (a *agent) handleStream(ctx context.Context, request protocol.StreamRequest, accept func() (*stream.Conn, error)) error {
	handle := streamHandlers[request.Kind]
	if handle == nil {
		return api.Errorf(api.Conflict, "its agent is too old for streams of the kind %s: upgrade it", request.Kind)
	}
	target := streamTarget{StreamRequest: request, dir: a.directory.AttemptDir(request.Attempt)}
	var err error
	if target.record, err = a.awaitStart(ctx, target); err != nil {
		return err
	}
	if target.user, err = a.policy.Resolve(request.User, true); err != nil {
		return err
	}
	if a.policy.BesideServer && target.user.UID == a.policy.AgentUID && !request.MayEnterServerAccount {
		return api.Errorf(api.Forbidden, "the task runs as %s, the server's own account, so only admins reach into it", target.user.Name)
	}
	return handle(a, ctx, target, accept)
}

// awaitStart returns an attempt's record once that has a start or an end.
func (a *agent) awaitStart(ctx context.Context, target streamTarget) (supervisor.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, streamStartWait)
	defer cancel()
	news, leave := a.readers.join(target.Attempt)
	defer leave()
	for {
		record := supervisor.ReadRecord(target.dir)
		// After a restore, the id may have been that of another user's job.
		isOther := isOtherPlacement(target.PlacedAt, readPlacedAt(target.dir))
		// A task with a terminal waits for its client before it starts.
		takesSessions := target.Kind == api.ExecStream && record.Process.PID != 0
		switch {
		case !isOther && (takesSessions || !record.StartedAt.IsZero() || record.Exit != nil):
			return record, nil
		case target.Ended:
			return record, api.Errorf(api.Ended, "the task has ended, and node %s has no record of it", a.Name)
		}
		select {
		case <-news:
		case <-ctx.Done():
			return record, api.Errorf(api.NotReady, "the task is still starting on node %s", a.Name)
		}
	}
}
