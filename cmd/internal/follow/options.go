package follow

import (
	"bytes"
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Options say which of the output is copied, and how.
type Options struct {
	// Tail, if not nil, is how many of the last lines to start at, in each attempt that had begun before the call.
	Tail *int
	// Timestamps starts each line with the time at which it was written.
	Timestamps bool
	// NeedsAll counts what a node has dropped as missing.
	NeedsAll bool
}

const stampLayout = "2006-01-02T15:04:05.000Z07:00"

// stamper puts the time before each line of one stream, and before each new state of a progress bar.
type stamper struct {
	// last is the last byte so far, if hasBegun.
	last     byte
	hasBegun bool
}

func (s *stamper) stamp(chunk api.LogChunk) []byte {
	stamp := chunk.Time.Local().Format(stampLayout)
	if chunk.Time.IsZero() {
		stamp = fmt.Sprintf("%-*s", len(stamp), "-")
	}
	var stamped bytes.Buffer
	for _, character := range chunk.Data {
		if !s.hasBegun || s.last == '\n' || s.last == '\r' && character != '\n' {
			stamped.WriteString(stamp + " ")
		}
		stamped.WriteByte(character)
		s.last, s.hasBegun = character, true
	}
	return stamped.Bytes()
}
