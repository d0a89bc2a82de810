package stream

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// maxSilence is longer than the ends bear with, so that they are the ones to say what happened.
const maxSilence = (maxSilentPings + 2) * pingEvery

// lastBytesTimeout is how long a socket may take for what is left of a stream that was closed.
const lastBytesTimeout = 10 * time.Minute

// Splice copies between two connections that lead to the ends of a stream. It closes both once
// one fails or falls silent, or ctx ends.
func Splice(ctx context.Context, a, b io.ReadWriteCloser) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var copiers sync.WaitGroup
	for _, way := range [][2]io.ReadWriteCloser{{a, b}, {b, a}} {
		from, to := way[0], way[1]
		context.AfterFunc(ctx, func() { _ = from.Close() })
		copiers.Go(func() {
			defer cancel()
			silence := time.AfterFunc(maxSilence, cancel)
			defer silence.Stop()
			_ = copyAll(to, watchedReader{from, func() { silence.Reset(maxSilence) }})
		})
	}
	copiers.Wait()
}

// Bridge copies between a stream and a socket until both have nothing more to send, or ctx ends.
// It closes both, and passes a failure of one on as a failure of the other.
func Bridge(ctx context.Context, conn *Conn, socket *net.TCPConn) {
	abort := func() {
		conn.Abort()
		_ = socket.SetLinger(0)
		_ = socket.Close()
	}
	defer context.AfterFunc(ctx, abort)()
	// The socket may have stopped reading, and nothing else would then end the wait for it.
	defer context.AfterFunc(conn.life, func() {
		patience := lastBytesTimeout
		if errors.Is(context.Cause(conn.life), ErrBroken) {
			patience = linger
		}
		_ = socket.SetWriteDeadline(time.Now().Add(patience))
	})()
	var outward sync.WaitGroup
	outward.Go(func() {
		if copyAll(conn, socket) == nil {
			_ = conn.CloseWrite()
		} else if conn.life.Err() == nil {
			conn.Abort()
		}
	})
	if copyAll(socket, conn) == nil {
		_ = socket.CloseWrite()
	} else if conn.life.Err() != nil {
		abort()
	}
	stop := context.AfterFunc(conn.life, func() { _ = socket.SetReadDeadline(time.Now()) })
	defer stop()
	outward.Wait()
	_ = socket.Close()
	_ = conn.Close()
}

// copyAll is io.Copy in pieces that fill a frame. It hides the shortcuts of sockets, which would take smaller ones.
func copyAll(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, maxPayload))
	return err
}

// watchedReader tells of each read.
type watchedReader struct {
	io.Reader
	onRead func()
}

func (r watchedReader) Read(buffer []byte) (int, error) {
	defer r.onRead()
	return r.Reader.Read(buffer)
}
