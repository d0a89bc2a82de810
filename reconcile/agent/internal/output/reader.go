//go:build linux

package output

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Chunk is a run of bytes on one stream.
type Chunk struct {
	Stream Stream
	Data   []byte
	// Time is when the task wrote it, or zero if that is not known.
	Time time.Time
	// IsGap marks the line that stands in for output which was dropped.
	IsGap bool
}

// Page is a part of the output, of at most about 1 MiB.
type Page struct {
	Chunks []Chunk
	// Next is the offset of what follows, and More says that something may do so already.
	Next int64
	More bool
}

// Read returns the output in dir from offset on. A line on stderr stands in for what was
// dropped. end is what the Writer's Close returned, or 0 if that is not known.
func Read(dir string, offset, end int64) (Page, error) {
	starts, err := segmentStarts(dir)
	if err != nil {
		return Page{}, err
	}
	page := Page{Next: offset}
	for index, start := range starts {
		isLast := index == len(starts)-1
		if !isLast && starts[index+1] <= offset {
			continue
		}
		segment, err := os.ReadFile(segmentPath(dir, start))
		if errors.Is(err, fs.ErrNotExist) {
			continue // The writer has just dropped it.
		}
		if err != nil {
			return Page{}, err
		}
		page.addSegment(start, segment)
		if len(page.Chunks) > 0 && !isLast {
			page.More = true
			return page, nil
		}
	}
	if len(starts) > 0 {
		end = max(end, starts[len(starts)-1])
	}
	page.skipTo(end)
	return page, nil
}

func segmentStarts(dir string) ([]int64, error) {
	entries, err := os.ReadDir(dir)
	var starts []int64
	for _, entry := range entries {
		number, isSegment := strings.CutPrefix(entry.Name(), segmentPrefix)
		if start, err := strconv.ParseInt(number, 10, 64); isSegment && err == nil {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	return starts, err
}

// addSegment adds the whole frames that lie beyond p.Next.
func (p *Page) addSegment(position int64, segment []byte) {
	var at time.Time
	for len(segment) >= headerBytes {
		header := binary.BigEndian.Uint32(segment)
		kind, length := header>>lengthBits, int(header&(1<<lengthBits-1))
		if length > len(segment)-headerBytes {
			return
		}
		data := segment[headerBytes:][:length]
		segment = segment[headerBytes+length:]
		if kind == timeFrame && length == timeBytes {
			at = time.UnixMilli(int64(binary.BigEndian.Uint64(data))).UTC()
			continue
		}
		if streamOf[kind] == "" {
			return
		}
		p.skipTo(position)
		if seen := p.Next - position; seen < int64(length) {
			p.add(streamOf[kind], data[seen:], at)
			p.Next = position + int64(length)
		}
		position += int64(length)
	}
}

func (p *Page) skipTo(offset int64) {
	if offset > p.Next {
		p.Chunks = append(p.Chunks, Chunk{Stream: Stderr, IsGap: true, Data: fmt.Appendf(nil,
			"[clusterctl: %d bytes of output were dropped here: a node keeps %d MiB of a task, from its beginning and its end, and less when it needs the room]\n",
			offset-p.Next, MaxStoredBytes>>20)})
		p.Next = offset
	}
}

func (p *Page) add(stream Stream, data []byte, at time.Time) {
	if last := len(p.Chunks) - 1; last < 0 || p.Chunks[last].IsGap || p.Chunks[last].Stream != stream || !p.Chunks[last].Time.Equal(at) {
		p.Chunks = append(p.Chunks, Chunk{Stream: stream, Time: at})
	}
	last := &p.Chunks[len(p.Chunks)-1]
	last.Data = append(last.Data, data...)
}
