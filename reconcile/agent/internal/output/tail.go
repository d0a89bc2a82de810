//go:build linux

package output

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

// TailOffset returns where the last so many lines of the output in dir start, counting both streams.
// With fewer lines than that, it is 0.
func TailOffset(dir string, lines int) (int64, error) {
	starts, err := segmentStarts(dir)
	if err != nil {
		return 0, err
	}
	isLastByte := true
	for _, start := range slices.Backward(starts) {
		segment, err := os.ReadFile(segmentPath(dir, start))
		if errors.Is(err, fs.ErrNotExist) {
			continue // The writer has just dropped it.
		}
		if err != nil {
			return 0, err
		}
		page := Page{Next: start}
		page.addSegment(start, segment)
		offset := page.Next
		if lines == 0 {
			return offset, nil
		}
		for _, chunk := range slices.Backward(page.Chunks) {
			for _, character := range slices.Backward(chunk.Data) {
				if character == '\n' && !isLastByte {
					lines--
				}
				if lines == 0 {
					return offset, nil
				}
				isLastByte = false
				offset--
			}
		}
	}
	return 0, nil
}
