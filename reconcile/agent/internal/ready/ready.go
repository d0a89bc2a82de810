//go:build linux

// Package ready tries a service's ready test on one task.
package ready

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/taskport"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
)

const (
	tryTimeout = 10 * time.Second
	// killTimeout is how long a command that was killed may take to end.
	killTimeout    = time.Second
	maxHeaderBytes = 64 << 10
)

// Task is an attempt that has started.
type Task struct {
	// Dir is the attempt's directory.
	Dir        string
	Supervisor role.Process
	UID        int
}

// Try returns why a task fails a test, or nil. The error quotes neither the test nor the task's answer.
func Try(ctx context.Context, test protocol.ReadyTest, task Task) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	var err error
	if len(test.Command) > 0 {
		err = tryCommand(ctx, test.Command, task.Dir)
	} else {
		err = tryPort(ctx, test, task)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the test takes longer than %s", tryTimeout)
	}
	return err
}

// tryPort writes its request straight to the task's own socket, so no proxy or redirect can lead it elsewhere.
func tryPort(ctx context.Context, test protocol.ReadyTest, task Task) error {
	port, err := taskport.Find(taskport.Task{Supervisor: task.Supervisor, UID: task.UID}, test.Port)
	if err != nil {
		return err
	}
	socket, err := port.Dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	if test.Path == "" {
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_, err = fmt.Fprintf(socket, "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: clusterctl\r\nConnection: close\r\n\r\n", test.Path, socket.RemoteAddr())
	status, answers := 0, bufio.NewReader(io.LimitReader(socket, maxHeaderBytes))
	for err == nil && status < http.StatusOK { // An answer with 1xx comes before the real one.
		var answer *http.Response
		if answer, err = http.ReadResponse(answers, nil); err == nil { //nolint:bodyclose // That would read the body. The socket is closed instead.
			status = answer.StatusCode
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("port %d gives no HTTP answer", test.Port)
	case status >= http.StatusBadRequest:
		return fmt.Errorf("port %d answers with status %d", test.Port, status)
	}
	return nil
}

// tryCommand is a client of the task's supervisor, as exec is. It drops the command's output.
func tryCommand(ctx context.Context, command []string, dir string) error {
	socket, err := role.Dial(dir)
	if err != nil {
		return errors.New("the command cannot start, since the task's supervisor is out of reach")
	}
	defer func() { _ = socket.Close() }()
	if err := session.WriteFrames(socket, session.Encode(session.KindRequest, session.Request{ID: session.ID(rand.Text()), Command: command})); err != nil {
		return fmt.Errorf("the command cannot start: %w", err)
	}
	link, outcome := session.NewLink(), make(chan error, 1)
	go func() {
		defer link.Close()
		outcome <- link.Run(socket, func(session.Frame) {})
	}()
	link.Send(session.Frame{Kind: session.KindInputEnd})
	defer context.AfterFunc(ctx, func() {
		link.Send(session.Frame{Kind: session.KindSignal, Payload: []byte("KILL")})
		time.AfterFunc(killTimeout, func() { link.Close() })
	})()
	for frame, ok := link.Receive(); ok; frame, ok = link.Receive() {
		if frame.Kind != session.KindExit {
			continue
		}
		link.Send(session.Frame{Kind: session.KindLeave}) // The supervisor then forgets the session, and hangs up.
		<-outcome                                         //nolint:errcheck // The hang-up is all that is left to come.
		exit, err := session.Decode[session.Exit](frame)
		if err == nil && exit.Code != 0 {
			return fmt.Errorf("the command exits with code %d", exit.Code)
		}
		return err
	}
	return fmt.Errorf("the command did not run to its end: %w", <-outcome)
}
