//go:build linux

package output

import (
	"os"
	"slices"
)

// StoredBytes returns the size of the output in dir.
func StoredBytes(dir string) (sum int64) {
	starts, _ := segmentStarts(dir)
	for _, start := range starts {
		sum += segmentSize(dir, start)
	}
	return sum
}

func segmentSize(dir string, start int64) int64 {
	info, err := os.Stat(segmentPath(dir, start))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Trim drops the oldest output in dir until at most keep bytes are left, and its beginning last.
// It spares the newest segment, which a Writer may have open.
func Trim(dir string, keep int64) {
	starts, _ := segmentStarts(dir)
	slices.Reverse(starts)
	if last := len(starts) - 1; last > 0 && starts[last] == 0 {
		starts = slices.Insert(starts[:last], 1, 0)
	}
	var kept int64
	for rank, start := range starts {
		kept += segmentSize(dir, start)
		if kept > keep && rank > 0 {
			_ = os.Remove(segmentPath(dir, start))
		}
	}
}

// Drop drops all the output of an attempt that has ended. An empty segment tells readers where it ended.
func Drop(dir string) {
	Trim(dir, 0)
	starts, _ := segmentStarts(dir)
	if len(starts) == 0 {
		return
	}
	newest := starts[len(starts)-1]
	page, err := Read(dir, newest, 0)
	if err == nil && os.Truncate(segmentPath(dir, newest), 0) == nil {
		_ = os.Rename(segmentPath(dir, newest), segmentPath(dir, page.Next))
	}
}
