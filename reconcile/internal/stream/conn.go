// Package stream carries bytes both ways between a client and an agent. The two ends each have a
// Conn, and the servers between them only Splice connections.
//
// An end sends no more than the other has room for, so both can always read their connection. A
// slow reader therefore holds up only its own writer, and silence always means a dead peer.
package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// window is how many bytes an end may have sent that the other's user has not read.
	window = 1 << 20
	// An end pings every pingEvery, and gives up after maxSilentPings with nothing from the other.
	pingEvery      = 5 * time.Second
	maxSilentPings = 3
	// linger is how long Close waits for the other end to have all that was written.
	linger = 2 * time.Second
)

// ErrBroken is the cause of every failure but the use of a stream that one of its ends has closed.
var ErrBroken = errors.New("the stream broke off")

// Conn is one end of a stream. It is safe for concurrent use.
type Conn struct {
	wire *frameWriter
	// writing keeps the frames of one Write together.
	writing sync.Mutex
	// heard says that bytes have arrived since the last ping.
	heard atomic.Bool
	// life ends with the connection. Its cause is io.ErrClosedPipe if the other end has closed the stream.
	life context.Context
	end  context.CancelCauseFunc

	// mutex guards the rest, and changed tells of a change to that or to life.
	mutex   sync.Mutex
	changed *sync.Cond
	unread  bytes.Buffer
	// credit is what this end may still send, and owed what it has read and not yet given credit for.
	credit, owed                  int
	gotEOF, sentEOF, closedByUser bool
}

// New starts one end of a stream on a connection, which it then owns.
func New(connection io.ReadWriteCloser) *Conn {
	c := &Conn{wire: &frameWriter{to: connection, turn: make(chan struct{}, 1)}, credit: window}
	c.changed = sync.NewCond(&c.mutex)
	c.life, c.end = context.WithCancelCause(context.Background())
	context.AfterFunc(c.life, func() {
		c.change(func() {})
		_ = connection.Close()
	})
	go c.receive(bufio.NewReaderSize(watchedReader{connection, func() { c.heard.Store(true) }}, headerBytes+maxPayload))
	go c.ping()
	go c.watchSilence()
	return c
}

// Done is closed once the other end has closed the stream, or it has broken. There may still be bytes to read.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Read returns io.EOF only if the other end has said that it will write no more.
func (c *Conn) Read(buffer []byte) (int, error) {
	count, credit, err := c.take(buffer)
	if credit > 0 {
		_ = c.send(creditFrame, credit, nil) // A later call tells of the failure.
	}
	return count, err
}

// take waits for bytes, and also returns the credit that is now due.
func (c *Conn) take(buffer []byte) (count, credit int, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.unread.Len() == 0 && !c.gotEOF && c.failure() == nil {
		c.changed.Wait()
	}
	switch {
	case c.closedByUser:
		return 0, 0, net.ErrClosed
	case c.unread.Len() == 0 && c.gotEOF:
		return 0, 0, io.EOF
	case c.unread.Len() == 0:
		return 0, 0, c.failure()
	}
	count, _ = c.unread.Read(buffer)
	c.owed += count
	if c.owed >= window/4 {
		credit, c.owed = c.owed, 0
	}
	return count, credit, nil
}

// Write sends data at once, as far as the other end has room, and waits for room for the rest.
func (c *Conn) Write(data []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for written < len(data) {
		count, err := c.spend(min(len(data)-written, maxPayload))
		if err == nil {
			err = c.send(dataFrame, count, data[written:written+count])
		}
		if err != nil {
			return written, err
		}
		written += count
	}
	return written, nil
}

// spend waits for credit, and takes at most that much of it.
func (c *Conn) spend(most int) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.credit == 0 && !c.sentEOF && c.failure() == nil {
		c.changed.Wait()
	}
	if c.sentEOF {
		return 0, net.ErrClosed
	}
	count := min(most, c.credit)
	c.credit -= count
	return count, c.failure()
}

// CloseWrite has the other end read io.EOF after all that was written. It can still write.
func (c *Conn) CloseWrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.change(func() { c.sentEOF = true })
	return c.send(eofFrame, 0, nil)
}

// Close ends the stream both ways. The other end reads all that was written, and then io.EOF.
func (c *Conn) Close() error {
	c.change(func() { c.closedByUser = true })
	// The other end hangs up. If this one did, a reset could overtake the last bytes.
	go func() { _ = c.send(closeFrame, 0, nil) }()
	select {
	case <-c.Done():
	case <-time.After(linger):
	}
	return nil
}

// Abort breaks the stream, so that the other end does not take what it has read for the whole.
func (c *Conn) Abort() { c.breakOff(errors.New("this end gave it up")) }

func (c *Conn) breakOff(cause error) {
	c.end(fmt.Errorf("%w: %v", ErrBroken, cause)) //nolint:errorlint // A cause of io.EOF must not pass for a clean end.
}

// failure needs the mutex.
func (c *Conn) failure() error {
	if c.closedByUser {
		return net.ErrClosed
	}
	return context.Cause(c.life)
}

func (c *Conn) change(step func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	step()
	c.changed.Broadcast()
}

// send leaves it to receive to say why a connection has failed, since a close may be among what has yet to be read.
func (c *Conn) send(kind frameKind, count int, payload []byte) error {
	if c.life.Err() == nil && c.wire.write(kind, count, payload) == nil {
		return nil
	}
	<-c.Done()
	return context.Cause(c.life)
}

func (c *Conn) receive(from *bufio.Reader) {
	for c.life.Err() == nil {
		next, err := readFrame(from)
		if errors.Is(err, io.EOF) {
			err = errors.New("its connection was closed")
		}
		if err == nil {
			c.change(func() { err = c.apply(next) })
		}
		if err != nil {
			c.breakOff(err)
		}
	}
}

// apply needs the mutex.
func (c *Conn) apply(next frame) error {
	switch next.kind {
	case dataFrame:
		if c.unread.Len()+next.count > window {
			return errors.New("the other end sent more than there is room for")
		}
		c.unread.Write(next.payload)
	case creditFrame:
		c.credit = min(c.credit+next.count, window)
	case eofFrame:
		c.gotEOF = true
	case closeFrame:
		c.gotEOF = true
		c.end(io.ErrClosedPipe)
	case pingFrame:
	default:
		return fmt.Errorf("the other end sent a frame of the unknown kind %d", next.kind)
	}
	return nil
}

func (c *Conn) ping() {
	for c.awaitPing() {
		_ = c.send(pingFrame, 0, nil)
	}
}

// watchSilence counts turns and not time, so that a process that was stopped first reads what has arrived.
func (c *Conn) watchSilence() {
	for silent := 0; c.awaitPing(); {
		silent++
		if c.heard.Swap(false) {
			silent = 0
		}
		if silent == maxSilentPings {
			c.breakOff(fmt.Errorf("nothing came from the other end for %s", maxSilentPings*pingEvery))
		}
	}
}

func (c *Conn) awaitPing() bool {
	select {
	case <-time.After(pingEvery):
		return true
	case <-c.Done():
		return false
	}
}
