package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
	"github.com/clusterctl/clusterctl/schema"
)

// openStream serves a client's end of a stream, for as long as that lasts.
func openStream(c *call) (none struct{}, _ error) {
	query, err := c.streamQuery()
	if err != nil {
		return none, err
	}
	destination, err := c.leader.LocateStream(c.Context(), c.caller, c.PathValue("job"), query)
	if err != nil {
		return none, err
	}
	release, err := c.server.streams.Reserve(c.caller.Name, destination.Node)
	if err != nil {
		return none, err
	}
	defer release()
	agent, err := c.server.streams.Connect(c.Context(), c.logs, destination)
	if err != nil {
		return none, err
	}
	ctx, end := c.whileEntitled()
	defer end()
	reached := destination.Request.Attempt
	reached.Task = query.Task // Users know a task by its index, and agents by its position.
	return none, spliceCaller(ctx, c.writer, reached.String(), agent)
}

func (c *call) streamQuery() (api.StreamQuery, error) {
	task, taskErr := c.number("task", 31)
	attempt, attemptErr := c.number("attempt", 31)
	query := api.StreamQuery{Kind: api.StreamKind(c.query.Get("kind")), Task: int(task), Attempt: int(attempt)}
	if port, err := c.number("port", 16); err == nil {
		query.Port = schema.Port(port)
	} else {
		query.PortName = schema.PortName(c.query.Get("port"))
	}
	isForPort := query.Kind == api.PortStream || query.Kind == api.PortCheck
	switch err := errors.Join(taskErr, attemptErr); {
	case err != nil:
		return query, err
	case !slices.Contains(api.StreamKinds, query.Kind):
		return query, api.Errorf(api.Invalid, "kind is one of %q, not %.40q", api.StreamKinds, query.Kind)
	case isForPort != (query.Port > 0 || query.PortName != ""):
		return query, api.Errorf(api.Invalid, "the kinds %s and %s need a port, and no other takes one", api.PortStream, api.PortCheck)
	case !asksForStream(c.Request):
		return query, errNoUpgrade
	}
	return query, nil
}

var errNoUpgrade = api.Errorf(api.Invalid, "a stream needs HTTP/1.1 and the header \"Upgrade: %s\": a proxy in between must pass that on", api.StreamProtocol)

// takeStream hands an agent's connection to the client that waits for it.
func takeStream(c *call) (none struct{}, _ error) {
	if !asksForStream(c.Request) {
		return none, errNoUpgrade
	}
	client := c.server.streams.Claim(c.node(), protocol.StreamID(c.query.Get("id")))
	if client == nil {
		return none, api.Errorf(api.NotFound, "no client waits for that stream")
	}
	connection, err := upgrade(c.writer, "")
	if err != nil {
		client <- nil
		return none, err
	}
	ctx, end := c.whileEntitled()
	defer end()
	connection.onClose = end
	client <- connection
	<-ctx.Done()
	_ = connection.Close()
	return none, errAnswered
}

// whileEntitled returns a context that outlasts the bound on requests. It ends with the caller's
// token, and with the leader, after which a revocation would go unheard.
func (c *call) whileEntitled() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(c.server.ctx)
	valid, release := c.caller.WhileValid(ctx)
	go func() {
		defer release()
		select {
		case <-c.leader.Stopped():
		case <-valid.Done():
		}
	}()
	return valid, cancel
}

func asksForStream(request *http.Request) bool {
	return request.Method == http.MethodGet && request.ProtoMajor == 1 && strings.EqualFold(request.Header.Get("Upgrade"), api.StreamProtocol)
}

// spliceCaller upgrades the caller's connection, and copies between that and other, which it closes.
// It returns errAnswered if it has come so far.
func spliceCaller(ctx context.Context, writer http.ResponseWriter, attempt string, other io.ReadWriteCloser) error {
	caller, err := upgrade(writer, attempt)
	if err != nil {
		_ = other.Close()
		return err
	}
	stream.Splice(ctx, caller, other)
	return errAnswered
}

// upgraded is a connection that net/http has let go of.
type upgraded struct {
	net.Conn
	// early has what net/http had read of it already, and then the rest.
	early   io.Reader
	onClose func()
}

func (u *upgraded) Read(buffer []byte) (int, error) { return u.early.Read(buffer) }

func (u *upgraded) Close() error {
	defer u.onClose()
	return u.Conn.Close()
}

func upgrade(writer http.ResponseWriter, attempt string) (*upgraded, error) {
	connection, buffered, err := http.NewResponseController(writer).Hijack()
	if err != nil {
		return nil, api.Errorf(api.Conflict, "this connection cannot carry a stream: %v", err)
	}
	// The first use of the connection tells if the caller has gone.
	_, _ = fmt.Fprintf(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n%s: %s\r\n\r\n", api.StreamProtocol, api.AttemptHeader, attempt)
	early := io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), connection)
	return &upgraded{Conn: connection, early: early, onClose: func() {}}, nil
}
