// Package session is the protocol between a client and a command that it is attached to in a task.
//
// A session outlives its connections. On each, the client sends a Request frame, and the node answers
// with a Refusal or an Ack. From there on the two ends are alike: each is a Link, which starts by
// saying how many frames it has received, and goes on from where the other end stands.
//
// A task's supervisor uses this package, so it may import only what package role may.
package session

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// Kind says what a frame's payload is.
type Kind byte

// The kinds of frames. Requests, refusals and acks belong to one connection, and all others to the session.
const (
	// KindRequest holds a Request, and KindRefusal a Refusal, as JSON.
	KindRequest Kind = 'q'
	KindRefusal Kind = 'n'
	// KindProgress holds a text on the pull of the Request's image. Any number may come before the node's answer.
	KindProgress Kind = 'p'
	// KindAck holds two 64-bit numbers: the frames received, and the cost of those that were consumed.
	KindAck Kind = 'a'

	// These are consumed in order, and count against the Window.
	KindStdin    Kind = '0'
	KindStdout   Kind = '1'
	KindStderr   Kind = '2'
	KindInputEnd Kind = 'e'
	// KindExit holds an Exit as JSON, and is the node's last.
	KindExit Kind = 'x'

	// These take effect on arrival, even if the command is not reading its input.
	// KindResize holds a Size as JSON, and KindSignal a Signal.
	KindResize Kind = 'w'
	KindSignal Kind = 's'
	// KindLeave says that the client will not be back.
	KindLeave Kind = 'l'
)

const (
	// ChunkBytes is the most input or output that a sender puts in one frame.
	ChunkBytes = 32 << 10
	// MaxPayloadBytes is the most that a receiver takes in one frame.
	MaxPayloadBytes = 1 << 20
	headerBytes     = 5
	// overheadBytes is added to each frame's cost, so that the Window also bounds frames of one byte.
	overheadBytes = 64
)

// Frame is sent as its kind, the payload's length in 32 bits, and the payload. Numbers are big-endian.
type Frame struct {
	Kind    Kind
	Payload []byte
}

// Message is a payload that is sent as JSON.
type Message interface {
	Request | Refusal | Exit | Size
}

// Encode returns the frame of a message.
func Encode[M Message](kind Kind, message M) Frame {
	payload, _ := json.Marshal(message) // Text and numbers cannot fail.
	return Frame{Kind: kind, Payload: payload}
}

// Decode returns the message of a frame.
func Decode[M Message](frame Frame) (message M, err error) {
	err = json.Unmarshal(frame.Payload, &message)
	return message, err
}

// ReadFrame reads one frame, and no byte beyond it.
func ReadFrame(from io.Reader) (Frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return Frame{}, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if length > MaxPayloadBytes {
		return Frame{}, fmt.Errorf("%w: a frame of %d bytes", ErrProtocol, length)
	}
	frame := Frame{Kind: Kind(header[0]), Payload: make([]byte, length)}
	_, err := io.ReadFull(from, frame.Payload)
	return frame, err
}

// WriteFrames writes frames in one call.
func WriteFrames(to io.Writer, frames ...Frame) error {
	length := 0
	for _, frame := range frames {
		length += headerBytes + len(frame.Payload)
	}
	encoded := make([]byte, 0, length)
	for _, frame := range frames {
		encoded = append(encoded, byte(frame.Kind))
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(len(frame.Payload)))
		encoded = append(encoded, frame.Payload...)
	}
	_, err := to.Write(encoded)
	return err
}

// cost is what the frame takes of the Window. It is 0 for one that takes effect on arrival.
func (f Frame) cost() uint64 {
	switch f.Kind {
	case KindStdin, KindStdout, KindStderr, KindInputEnd, KindExit:
		return uint64(len(f.Payload)) + overheadBytes
	default:
		return 0
	}
}

// ack is how far one end has got with the other's frames.
type ack struct{ received, consumed uint64 }

func (a ack) frame() Frame {
	payload := binary.BigEndian.AppendUint64(nil, a.received)
	return Frame{Kind: KindAck, Payload: binary.BigEndian.AppendUint64(payload, a.consumed)}
}

// ackIn returns a refusal as its error.
func ackIn(frame Frame) (ack, error) {
	if frame.Kind == KindAck && len(frame.Payload) == 16 {
		return ack{binary.BigEndian.Uint64(frame.Payload), binary.BigEndian.Uint64(frame.Payload[8:])}, nil
	}
	if refusal, err := Decode[Refusal](frame); frame.Kind == KindRefusal && err == nil {
		return ack{}, refusal
	}
	return ack{}, fmt.Errorf("%w: a frame of kind %q in place of an ack", ErrProtocol, frame.Kind)
}
