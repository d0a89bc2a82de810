// Package forward brings a task's port to this machine's loopback, for as long as the task lasts.
package forward

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// holdTimeout is how long a local connection waits for a task that is out of reach.
	holdTimeout = time.Minute
	// The pause between tries doubles from firstPause to longestPause.
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
	// repeatAfter is how soon the same failure is worth telling again.
	repeatAfter = time.Minute
)

// Forwarder reaches one port of one task.
type Forwarder struct {
	client  *client.Client
	streams *console.Console
	job     schema.JobID
	query   api.StreamQuery

	// mutex guards the last failure that the user was told of.
	mutex  sync.Mutex
	told   string
	toldAt time.Time
}

// New returns a forwarder to the task and the port of query.
func New(cluster *client.Client, streams *console.Console, job schema.JobID, query api.StreamQuery) *Forwarder {
	return &Forwarder{client: cluster, streams: streams, job: job, query: query}
}

// Listen takes a port of loopback, or any free one for 0.
func Listen(port schema.Port) (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
}

// Await returns once the task listens on the port, and says meanwhile what it waits for.
func (f *Forwarder) Await(ctx context.Context) error {
	var last string
	check, err := f.open(ctx, api.PortCheck, func(cause error) {
		if cause.Error() != last {
			last = cause.Error()
			f.streams.Notef("Waiting: %s.", last)
		}
	})
	if err != nil {
		return err
	}
	return check.Close()
}

// Serve gives each connection a stream of its own, until ctx ends or the listener is closed. It then
// reads no more from those that are open, and waits until they have all that the task has sent.
func (f *Forwarder) Serve(ctx context.Context, listener *net.TCPListener) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var connections sync.WaitGroup
	defer connections.Wait()
	accepting, stop := context.WithCancel(ctx)
	defer stop()
	for {
		socket, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // The process is out of files, until a connection ends.
			f.warn(err)
			time.Sleep(longestPause)
		default:
			connections.Go(func() {
				defer context.AfterFunc(accepting, func() { _ = socket.CloseRead() })()
				f.carry(ctx, socket)
			})
		}
	}
}

func (f *Forwarder) carry(ctx context.Context, socket *net.TCPConn) {
	held, cancel := context.WithTimeout(ctx, holdTimeout)
	defer cancel()
	stream, err := f.open(held, api.PortStream, func(cause error) { f.warn(fmt.Errorf("a connection waits: %w", cause)) })
	if err == nil {
		stream.Bridge(ctx, socket)
		return
	}
	if held.Err() == nil {
		f.warn(err)
	}
	_ = socket.SetLinger(0) // A reset tells a failure from an empty answer.
	_ = socket.Close()
}

// open tries for as long as that may help, and calls waits with the cause of each delay.
func (f *Forwarder) open(ctx context.Context, kind api.StreamKind, waits func(error)) (*client.Stream, error) {
	query := f.query
	query.Kind = kind
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		stream, err := f.client.OpenStream(ctx, client.ByID(f.job), query)
		refusal, _ := errors.AsType[*api.Error](err)
		isEarly := refusal != nil && refusal.Code == api.NotReady
		if !isEarly && !client.IsTemporary(err) {
			return stream, err
		}
		waits(err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// warn says once what a browser's many connections all meet.
func (f *Forwarder) warn(failure error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if failure.Error() != f.told || time.Since(f.toldAt) > repeatAfter {
		f.told, f.toldAt = failure.Error(), time.Now()
		f.streams.Warnf("%s", f.told)
	}
}
