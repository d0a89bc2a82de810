package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/stream"
	"github.com/clusterctl/clusterctl/schema"
)

// Stream carries bytes to and from a task. It is safe for concurrent use.
//
// It breaks with a failover, a restart of the task's agent, the end of the token, or 20 seconds
// without a sign of life from the other end. IsTemporary holds for the error that says so.
type Stream struct {
	// Attempt is the one that the stream leads to. Its Task is that of the query.
	Attempt schema.AttemptID
	conn    *stream.Conn
}

// OpenStream opens a stream to a task of the job with that id or name. ctx bounds only the opening.
//
// A later call may succeed if IsTemporary holds for the error, or if its code is api.NotReady.
// api.Ended says that the task is over, and any other error is a refusal.
func (c *Client) OpenStream(ctx context.Context, job JobRef, query api.StreamQuery) (*Stream, error) {
	request := Request{Route: api.StreamRoute, Name: string(job), Query: url.Values{
		"kind": {string(query.Kind)}, "task": {strconv.Itoa(query.Task)}, "attempt": {strconv.Itoa(query.Attempt)},
		"port": {cmp.Or(string(query.PortName), strconv.Itoa(int(query.Port)))},
	}}
	var connection io.ReadWriteCloser
	var header http.Header
	err := c.repeat(ctx, func() (err error) {
		connection, header, err = Upgrade(ctx, c, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	var id schema.AttemptID
	if _, err := fmt.Sscanf(header.Get(api.AttemptHeader), "%d.%d.%d", &id.Job, &id.Task, &id.Number); err != nil {
		_ = connection.Close()
		return nil, fmt.Errorf("the server's header %s names no attempt: %w", api.AttemptHeader, err)
	}
	return &Stream{Attempt: id, conn: stream.New(connection)}, nil
}

// Read returns io.EOF only if the other end has said that it will write no more.
func (s *Stream) Read(buffer []byte) (int, error) { return s.conn.Read(buffer) }

// Write sends data at once. It waits while the other end has 1 MiB that it has not read.
func (s *Stream) Write(data []byte) (int, error) { return s.conn.Write(data) }

// CloseWrite has the other end read io.EOF after all that was written. It can still write.
func (s *Stream) CloseWrite() error { return s.conn.CloseWrite() }

// Close ends the stream both ways. What was written still arrives.
func (s *Stream) Close() error { return s.conn.Close() }

// Done is closed once the other end has closed the stream, or it has broken. There may still be bytes to read.
func (s *Stream) Done() <-chan struct{} { return s.conn.Done() }

// Bridge copies between the stream and a socket until both have nothing more to send, or ctx ends.
// It closes both, and resets the socket if the stream breaks.
func (s *Stream) Bridge(ctx context.Context, socket *net.TCPConn) { stream.Bridge(ctx, s.conn, socket) }

// Upgrade is Call for a route that answers by handing over its connection. It also returns the answer's header.
func Upgrade(ctx context.Context, c *Client, request Request) (connection io.ReadWriteCloser, header http.Header, err error) {
	limited, cancel := context.WithTimeoutCause(ctx, c.timeout, silenceError(c.timeout))
	defer cancel()
	request.upgraded = func(response *http.Response) {
		connection, _ = response.Body.(io.ReadWriteCloser)
		header = response.Header
	}
	err = c.exchange(limited, request, func(string, io.Reader) error { return nil })
	if err == nil && connection == nil {
		err = fmt.Errorf("the server's answer did not upgrade the connection to %s", api.StreamProtocol)
	}
	return connection, header, explainEnd(ctx, limited, err)
}
