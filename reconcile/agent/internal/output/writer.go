//go:build linux

// Package output keeps an attempt's stdout and stderr on disk, in order and told apart.
//
// An offset counts the bytes that the task wrote before it, on both streams, stored or not.
// The output lies in segment files, each named by its first offset, so what was dropped shows
// as a gap. A segment is a run of frames: the stream's descriptor number in one byte, the
// data's length in three, and the data. A frame with the number 3 holds no output, but the time of the
// frames after it, in Unix milliseconds. Segments of format 1 have none of those.
package output

import (
	"encoding/binary"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/disk"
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
	// MaxStoredBytes is the most that an attempt's output takes on disk. The first segment and the newest are kept.
	MaxStoredBytes = 64 << 20

	// Output leaves a fiftieth of its disk free, within these bounds.
	leastReserveBytes = 2 << 20
	mostReserveBytes  = 256 << 20

	segmentBytes  = 1 << 20
	segmentPrefix = "output-"
	headerBytes   = 4
	lengthBits    = 24

	timeFrame = 3
	timeBytes = 8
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
	// stamped is the time in the open segment's last time frame.
	stamped int64
	// allowance is how many bytes may be stored before the disk is measured again.
	allowance int
}

// NewWriter returns a writer that keeps its files in dir. Its first allowance is free, so that a
// task's first words are kept on a disk that is nearly full.
func NewWriter(dir string) *Writer { return &Writer{dir: dir, allowance: MaxWriteBytes} }

// Write stores data. What the disk has no room for is dropped, and readers are told so.
func (w *Writer) Write(stream Stream, data []byte) {
	// Nothing may follow a frame that is missing or cut short, so a failure ends the segment.
	if w.openSize+2*headerBytes+timeBytes+len(data) > segmentBytes {
		w.closeSegment()
	}
	w.frame = w.frame[:0]
	if now := time.Now().UnixMilli(); now != w.stamped || w.open == nil {
		w.frame = binary.BigEndian.AppendUint32(w.frame, timeFrame<<lengthBits|timeBytes)
		w.frame = binary.BigEndian.AppendUint64(w.frame, uint64(now))
		w.stamped = now
	}
	w.frame = binary.BigEndian.AppendUint32(w.frame, descriptorOf[stream]<<lengthBits|uint32(len(data)))
	w.frame = append(w.frame, data...)
	if w.allowance <= 0 {
		w.allowance = w.findRoom()
	}
	if w.allowance > 0 && w.storeFrame() == nil {
		w.allowance -= len(w.frame)
	} else {
		w.closeSegment()
	}
	w.written += int64(len(data))
}

// findRoom returns a new allowance. Once the disk is down to its reserve, the output does not grow:
// new output takes the place of the oldest, or is dropped. That holds also while no agent runs.
func (w *Writer) findRoom() int {
	space, err := disk.Measure(w.dir, os.Geteuid() == 0)
	if err != nil || space.Bytes.Free > min(max(space.Bytes.Total/50, leastReserveBytes), mostReserveBytes) {
		return MaxWriteBytes
	}
	for len(w.segments) > 1 {
		if freed := w.dropOldest(); freed > 0 {
			// The last write of an allowance may pass it.
			return max(1, freed-len(w.frame))
		}
	}
	return 0
}

// dropOldest returns the size of the segment, or 0 if the agent has dropped it already. It spares
// the output's beginning, which says how the task was set up, while there is another to drop.
func (w *Writer) dropOldest() (freed int) {
	index := 0
	if len(w.segments) > 2 && w.segments[0] == segmentPath(w.dir, 0) {
		index = 1
	}
	oldest := w.segments[index]
	w.segments = slices.Delete(w.segments, index, index+1)
	if info, err := os.Stat(oldest); err == nil && os.Remove(oldest) == nil {
		return int(info.Size())
	}
	return 0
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
		w.dropOldest()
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
