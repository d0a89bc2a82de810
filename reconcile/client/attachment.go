package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

const (
	// leaveTimeout is how long a client tries to say that it is leaving.
	leaveTimeout = 2 * time.Second
	// quietOutage is how long a reconnection may take without being news.
	quietOutage = time.Second
)

// errExited ends an attachment whose command has.
var errExited = errors.New("the command has exited")

// attachment is the client's end of one session.
type attachment struct {
	client *Client
	// job and query come to name the attempt that was first reached, so that a retry reaches no other.
	job     JobRef
	query   api.StreamQuery
	request session.Request
	stdio   Stdio
	link    *session.Link
	// mayHaveStarted says that a request has been sent.
	mayHaveStarted atomic.Bool
}

func (a *attachment) run(parent context.Context) (session.Exit, error) {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	// The connection outlasts ctx, to carry the last word.
	connecting, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	disconnected := make(chan struct{})
	go func() {
		defer close(disconnected)
		// Input that is read before there is a command would be lost to the caller.
		startInput := sync.OnceFunc(func() { go a.sendInput(end) })
		end(a.stayConnected(connecting, ctx.Done(), startInput))
	}()
	var exit session.Exit
	go func() { end(a.receive(ctx, &exit)) }()
	a.sendControls(ctx)

	if a.mayHaveStarted.Load() {
		a.link.Send(session.Frame{Kind: session.KindLeave})
		select {
		case <-disconnected:
		case <-time.After(leaveTimeout):
		}
	}
	disconnect()
	a.link.Close()
	<-disconnected
	if err := context.Cause(ctx); !errors.Is(err, errExited) {
		return session.Exit{}, err
	}
	return exit, nil
}

// stayConnected connects again and again, until it is refused, or a connection ends after leaving is closed.
func (a *attachment) stayConnected(ctx context.Context, leaving <-chan struct{}, onContact func()) error {
	isLeaving := func() bool {
		select {
		case <-leaving:
			return true
		default:
			return false
		}
	}
	lastHope := time.Now()
	for pause := time.Duration(0); ; pause = min(max(2*pause, firstPause/4), longestPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		hadContact := false
		err := a.connect(ctx, func() {
			hadContact = true
			a.tell(nil)
			onContact()
		})
		refusal, _ := errors.AsType[*api.Error](err)
		switch {
		case isLeaving() && (hadContact || !a.mayHaveStarted.Load()):
			return nil
		case refusal != nil && refusal.Code == api.NotReady:
			lastHope = time.Now()
		case !IsTemporary(err), !a.mayHaveStarted.Load() && time.Since(lastHope) > a.client.timeout:
			return err
		case hadContact: // The next try is at once, and no news: a task that ends closes its connections.
			pause = 0
			continue
		}
		a.tell(err)
	}
}

func (a *attachment) tell(err error) {
	if a.stdio.Contact != nil {
		a.stdio.Contact(err)
	}
}

// connect carries the session over one stream, and returns why that ended.
func (a *attachment) connect(ctx context.Context, onContact func()) error {
	stream, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	a.job, a.query.Attempt = ByID(stream.Attempt.Job), stream.Attempt.Number
	a.mayHaveStarted.Store(true)
	if err = session.WriteFrames(stream, session.Encode(session.KindRequest, a.request)); err == nil {
		err = a.link.Run(stream, func(frame session.Frame) {
			switch frame.Kind {
			case session.KindAck:
				onContact()
			case session.KindProgress:
				a.tell(api.Errorf(api.NotReady, "%s", frame.Payload))
			}
		})
	}
	refusal, isRefusal := errors.AsType[session.Refusal](err)
	switch {
	case errors.Is(err, session.ErrProtocol):
		return err
	case !isRefusal:
		return api.Errorf(api.Unavailable, "the connection to the task has ended: %v", err)
	case refusal.IsTemporary:
		return api.Errorf(api.Unavailable, "%s", refusal.Message)
	case refusal.HasEnded:
		return api.Errorf(api.Ended, "%s", refusal.Message)
	default:
		return api.Errorf(api.Conflict, "%s", refusal.Message)
	}
}

// open tells of an outage as it begins, and not only once OpenStream has tried for as long as a failover may take.
func (a *attachment) open(ctx context.Context) (stream *Stream, err error) {
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		stream, err = a.client.OpenStream(ctx, a.job, a.query)
	}()
	select {
	case <-returned:
	case <-time.After(quietOutage):
		if a.mayHaveStarted.Load() {
			a.tell(api.Errorf(api.Unavailable, "the task is out of reach"))
		}
		<-returned
	}
	return stream, err
}

// sendInput sends no end after a failure, so that a part of the input does not pass for the whole.
func (a *attachment) sendInput(fail func(error)) {
	for buffer := make([]byte, session.ChunkBytes); a.stdio.Stdin != nil; {
		length, err := a.stdio.Stdin.Read(buffer)
		if length > 0 && !a.link.Send(session.Frame{Kind: session.KindStdin, Payload: bytes.Clone(buffer[:length])}) {
			return
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			fail(fmt.Errorf("cannot read the input: %w", err))
			return
		}
	}
	// A terminal with no keyboard stays open.
	if a.stdio.Stdin != nil || a.stdio.Terminal == nil {
		a.link.Send(session.Frame{Kind: session.KindInputEnd})
	}
}

// sendControls returns when ctx ends.
func (a *attachment) sendControls(ctx context.Context) {
	resizes, signals := a.stdio.Resizes, a.stdio.Signals
	for {
		select {
		case size, isOpen := <-resizes:
			if !isOpen {
				resizes = nil
				continue
			}
			a.link.Send(session.Encode(session.KindResize, size))
		case signal, isOpen := <-signals:
			if !isOpen {
				signals = nil
				continue
			}
			a.link.Send(session.Frame{Kind: session.KindSignal, Payload: []byte(signal)})
		case <-ctx.Done():
			return
		}
	}
}

// receive writes the output until ctx ends, and returns errExited once it has set exit.
func (a *attachment) receive(ctx context.Context, exit *session.Exit) (err error) {
	outputs := map[session.Kind]io.Writer{session.KindStdout: a.stdio.Stdout, session.KindStderr: a.stdio.Stderr}
	for frame, ok := a.link.Receive(); ok && ctx.Err() == nil; frame, ok = a.link.Receive() {
		if frame.Kind == session.KindExit {
			if *exit, err = session.Decode[session.Exit](frame); err != nil {
				return fmt.Errorf("%w: %w", session.ErrProtocol, err)
			}
			return errExited
		}
		if output := outputs[frame.Kind]; output != nil {
			if _, err := output.Write(frame.Payload); err != nil {
				return fmt.Errorf("cannot write the output: %w", err)
			}
		}
	}
	return nil
}
