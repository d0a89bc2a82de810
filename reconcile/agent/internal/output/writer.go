// Package output keeps an attempt's stdout and stderr on disk, in order and told apart.
//
// An offset counts the bytes that the task wrote before it, on both streams, stored or not.
// The output lies in segment files, each named by its first offset, so what was dropped shows
// as a gap. A segment is a run of frames: the stream's descriptor number in one byte, the
// data's length in three, and the data.
package output

import (
	"encoding/binary"
	"os"
	"path"
	"strconv"
)

// Stream is one of a task's two outputs, by the API's name for it.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

const (
	// MaxWriteBytes is the most that one Write takes.
	MaxWriteBytes = 64 << 10
	// MaxStoredBytes is the most that an attempt's output takes on disk. The newest is kept.
	MaxStoredBytes = 64 << 20

	segmentBytes  = 1 << 20
	segmentPrefix = "output-"
	headerBytes   = 4
	lengthBits    = 24
)

var (
	descriptorOf = map[Stream]uint32{Stdout: 1, Stderr: 2}
	streamOf     = map[uint32]Stream{1: Stdout, 2: Stderr}
)

func segmentPath(dir string, start int64) string {
	return path.Join(dir, segmentPrefix+strconv.FormatInt(start, 10))
}

// Writer stores one attempt's output. It is not safe for concurrent use.
type Writer struct {
	dir     string
	written int64
	// segments holds the paths of those that have data, oldest first.
	segments []string
	open     *os.File
	openSize int
	frame    []byte
}

// NewWriter returns a writer that keeps its files in dir.
func NewWriter(dir string) *Writer { return &Writer{dir: dir} }

// Write stores data. What the disk refuses is dropped, and readers are told so.
func (w *Writer) Write(stream Stream, data []byte) {
	w.frame = binary.BigEndian.AppendUint32(w.frame[:0], descriptorOf[stream]<<lengthBits|uint32(len(data)))
	w.frame = append(w.frame, data...)
	// Nothing may follow a frame that is missing or cut short, so a failure ends the segment.
	if w.openSize+len(w.frame) > segmentBytes {
		w.closeSegment()
	}
	if w.storeFrame() != nil {
		w.closeSegment()
	}
	w.written += int64(len(data))
}

// Close returns the offset of the output's end.
func (w *Writer) Close() int64 {
	w.closeSegment()
	return w.written
}

func (w *Writer) storeFrame() (err error) {
	if w.open == nil {
		w.open, err = os.OpenFile(segmentPath(w.dir, w.written), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
	}
	if _, err := w.open.Write(w.frame); err != nil {
		return err
	}
	if w.openSize == 0 {
		w.segments = append(w.segments, w.open.Name())
	}
	w.openSize += len(w.frame)
	if len(w.segments) > MaxStoredBytes/segmentBytes {
		_ = os.Remove(w.segments[0])
		w.segments = w.segments[1:]
	}
	return nil
}

func (w *Writer) closeSegment() {
	if w.open == nil {
		return
	}
	_ = w.open.Close()
	if w.openSize == 0 {
		_ = os.Remove(w.open.Name())
	}
	w.open, w.openSize = nil, 0
}
