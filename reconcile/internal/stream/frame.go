package stream

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is a byte for its kind and three for a count, most significant first.
const (
	headerBytes = 4
	// maxPayload lets a frame fill four records of TLS.
	maxPayload = 64<<10 - headerBytes
)

type frameKind byte

const (
	// dataFrame is followed by as many bytes as it counts.
	dataFrame frameKind = iota
	// creditFrame lets the other end send as many more bytes as it counts.
	creditFrame
	// eofFrame follows its sender's last data.
	eofFrame
	// closeFrame does too, and asks the other end to close the connection.
	closeFrame
	pingFrame
)

type frame struct {
	kind  frameKind
	count int
	// payload is good until the next frame is read.
	payload []byte
}

func readFrame(from *bufio.Reader) (frame, error) {
	header, err := consume(from, headerBytes)
	if err != nil {
		return frame{}, err
	}
	next := frame{kind: frameKind(header[0]), count: int(binary.BigEndian.Uint32(header) & (1<<24 - 1))}
	if next.kind != dataFrame {
		return next, nil
	}
	if next.count > maxPayload {
		return frame{}, fmt.Errorf("the other end sent a frame of %d bytes, and the limit is %d", next.count, maxPayload)
	}
	next.payload, err = consume(from, next.count)
	return next, err
}

// consume reads without copying.
func consume(from *bufio.Reader, count int) ([]byte, error) {
	data, err := from.Peek(count)
	_, _ = from.Discard(len(data))
	return data, err
}

// frameWriter sends each frame in one write.
type frameWriter struct {
	to io.Writer
	// turn has room for one, who may write.
	turn   chan struct{}
	buffer []byte
}

func (w *frameWriter) write(kind frameKind, count int, payload []byte) error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	w.buffer = binary.BigEndian.AppendUint32(w.buffer[:0], uint32(kind)<<24|uint32(count))
	w.buffer = append(w.buffer, payload...)
	_, err := w.to.Write(w.buffer)
	return err
}
