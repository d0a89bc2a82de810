package session

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Window is the cost of the frames that one end may have sent, and the other not yet consumed.
const Window = 256 << 10

// Link is one end of a session. It keeps each frame until the other end has it, so that over any
// number of connections every frame arrives once, and in order. It is safe for concurrent use.
type Link struct {
	mutex   sync.Mutex
	changed sync.Cond
	// connection is the one in use, or nil.
	connection io.Closer
	isClosed   bool

	// outbox holds the frames after the first peer.received. sent is the cost of all that were ever put there.
	outbox        []Frame
	sent          uint64
	peer          ack
	ignoresWindow bool

	// inbox holds the frames that wait for Receive. arrived is the cost of all that were ever put there.
	inbox   []Frame
	arrived uint64
	own     ack
}

// NewLink returns a link with no connection.
func NewLink() *Link {
	l := new(Link)
	l.changed.L = &l.mutex
	return l
}

func (l *Link) change(apply func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	apply()
	l.changed.Broadcast()
}

// await waits, with the mutex held, until a condition is met or the link is closed.
func (l *Link) await(isMet func() bool) {
	for !l.isClosed && !isMet() {
		l.changed.Wait()
	}
}

// Send takes a frame and its payload, once there is room in the window. It returns false if the link is closed.
func (l *Link) Send(frame Frame) (isTaken bool) {
	l.change(func() {
		l.await(func() bool { return frame.cost() == 0 || l.ignoresWindow || l.sent-l.peer.consumed < Window })
		if isTaken = !l.isClosed; isTaken {
			l.outbox = append(l.outbox, frame)
			l.sent += frame.cost()
		}
	})
	return isTaken
}

// IgnoreWindow makes Send wait no more. It is for a sender that must end, and has a bounded rest.
func (l *Link) IgnoreWindow() { l.change(func() { l.ignoresWindow = true }) }

// Receive returns the next frame of input, output or an end. It returns false once the link is closed and has no more.
func (l *Link) Receive() (frame Frame, ok bool) {
	l.change(func() {
		l.await(func() bool { return len(l.inbox) > 0 })
		if ok = len(l.inbox) > 0; ok {
			frame = l.inbox[0]
			l.inbox[0] = Frame{}
			l.inbox = l.inbox[1:]
			l.own.consumed += frame.cost()
		}
	})
	return frame, ok
}

// Close ends the link and its connection, and returns what the other end may still lack.
func (l *Link) Close() (rest Rest) {
	var connection io.Closer
	l.change(func() {
		rest = Rest{Delivered: l.peer.received, Received: l.own.received, Frames: l.outbox}
		connection = l.connection
		l.isClosed, l.connection, l.outbox = true, nil, nil
	})
	if connection != nil {
		_ = connection.Close()
	}
	return rest
}

// Run carries frames over a connection until that fails, a later Run replaces it or the link is
// closed, and then closes it. It calls see with the connection's first ack, and then with each
// frame of the session as it arrives.
func (l *Link) Run(connection io.ReadWriteCloser, see func(Frame)) error {
	var earlier io.Closer
	var greeting ack
	l.change(func() {
		earlier, greeting = l.connection, l.own
		l.connection = connection
	})
	if earlier != nil {
		_ = earlier.Close()
	}
	defer func() { _ = connection.Close() }()
	defer l.change(func() {
		if l.connection == connection {
			l.connection = nil
		}
	})
	if err := WriteFrames(connection, greeting.frame()); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(connection, ChunkBytes)
	first, err := ReadFrame(reader)
	for err == nil && first.Kind == KindProgress {
		see(first)
		first, err = ReadFrame(reader)
	}
	if err != nil {
		return err
	}
	start, err := ackIn(first)
	if err == nil {
		err = l.accept(connection, first)
	}
	if err != nil {
		return err
	}
	see(first)
	go l.write(connection, start.received, greeting)
	return l.read(connection, reader, see)
}

func (l *Link) read(connection io.Closer, reader io.Reader, see func(Frame)) error {
	for {
		frame, err := ReadFrame(reader)
		if err == nil {
			err = l.accept(connection, frame)
		}
		if err != nil {
			return err
		}
		if frame.Kind != KindAck {
			see(frame)
		}
	}
}

// accept counts a frame as received, unless its connection has been replaced.
func (l *Link) accept(connection io.Closer, frame Frame) (err error) {
	l.change(func() {
		// Only an end that ignores the window has to wait here.
		l.await(func() bool {
			return l.connection != connection || frame.cost() == 0 || l.arrived-l.own.consumed < Window
		})
		switch {
		case l.isClosed || l.connection != connection:
			err = io.ErrClosedPipe
		case frame.Kind == KindAck:
			err = l.forgetDelivered(frame)
		case frame.cost() == 0:
			l.own.received++
		default:
			l.own.received++
			l.inbox = append(l.inbox, frame)
			l.arrived += frame.cost()
		}
	})
	return err
}

func (l *Link) forgetDelivered(frame Frame) error {
	peer, err := ackIn(frame)
	if err != nil {
		return err
	}
	count := peer.received - l.peer.received
	if count > uint64(len(l.outbox)) || peer.consumed > l.sent {
		return fmt.Errorf("%w: an ack for %d frames, after one for %d", ErrProtocol, peer.received, l.peer.received)
	}
	clear(l.outbox[:count])
	l.outbox, l.peer = l.outbox[count:], peer
	return nil
}

// write sends the frames after the first written, and an ack whenever there is more to tell than told.
// It leaves the closing to read, since a connection that takes no more may still have frames to give.
func (l *Link) write(connection io.WriteCloser, written uint64, told ack) {
	for {
		l.mutex.Lock()
		total := func() uint64 { return l.peer.received + uint64(len(l.outbox)) }
		l.await(func() bool { return l.connection != connection || written < total() || told != l.own })
		if l.isClosed || l.connection != connection {
			l.mutex.Unlock()
			return
		}
		frames := slices.Clone(l.outbox[max(written, l.peer.received)-l.peer.received:])
		if told != l.own {
			frames = append(frames, l.own.frame())
		}
		written, told = total(), l.own
		l.mutex.Unlock()
		if WriteFrames(connection, frames...) != nil {
			return
		}
	}
}

// Rest is what a closed link had yet to deliver. It can be stored as JSON.
type Rest struct {
	// Frames follow the first Delivered. Received counts those of the other end.
	Delivered, Received uint64
	Frames              []Frame
}

// Replay stands in for the link on one connection: it sends what the other end lacks, and drops
// what that sends. It returns nil once the other end has left for good.
func (r Rest) Replay(connection io.ReadWriter) error {
	frame, err := ReadFrame(connection)
	if err != nil {
		return err
	}
	peer, err := ackIn(frame)
	if err != nil {
		return err
	}
	skipped := peer.received - r.Delivered
	if skipped > uint64(len(r.Frames)) {
		refusal := Refusal{Message: "another client has taken the command's output"}
		refusal.Send(connection)
		return refusal
	}
	go func() {
		_ = WriteFrames(connection, slices.Concat([]Frame{ack{received: r.Received}.frame()}, r.Frames[skipped:])...)
	}()
	for err == nil && frame.Kind != KindLeave {
		frame, err = ReadFrame(connection)
	}
	return err
}
