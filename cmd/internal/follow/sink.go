package follow

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// maxLineBytes is where a prefixed line is broken.
const maxLineBytes = 64 << 10

// sink takes the output of one attempt.
type sink struct{ stdout, stderr lineWriter }

func (r *reading) newSink(task int) *sink {
	prefix := ""
	if r.prefixed {
		prefix = fmt.Sprintf("[%d] ", task)
	}
	return &sink{
		stdout: lineWriter{to: r.streams.Out, turn: &r.writing, prefix: prefix},
		stderr: lineWriter{to: r.streams.Err, turn: &r.writing, prefix: prefix},
	}
}

func (s *sink) write(chunk api.LogChunk) error {
	if chunk.Stream == api.Stderr {
		return s.stderr.write(chunk.Data)
	}
	return s.stdout.write(chunk.Data)
}

func (s *sink) flush() error {
	if err := errors.Join(s.stdout.flush(), s.stderr.flush()); err != nil {
		return fmt.Errorf("%w: %w", ErrCannotWrite, err)
	}
	return nil
}

// lineWriter writes whole lines behind a prefix. With no prefix, it passes bytes on as they come.
type lineWriter struct {
	to      io.Writer
	turn    *sync.Mutex
	prefix  string
	partial []byte
}

func (w *lineWriter) write(data []byte) error {
	if w.prefix == "" {
		return w.emit(data)
	}
	var lines []byte
	for piece := range bytes.Lines(data) {
		w.partial = append(w.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(w.partial) >= maxLineBytes {
			lines = w.endLine(lines)
		}
	}
	return w.emit(lines)
}

func (w *lineWriter) flush() error {
	if len(w.partial) == 0 {
		return nil
	}
	return w.emit(w.endLine(nil))
}

func (w *lineWriter) endLine(lines []byte) []byte {
	lines = fmt.Appendf(lines, "%s%s\n", w.prefix, bytes.TrimSuffix(w.partial, []byte("\n")))
	w.partial = w.partial[:0]
	return lines
}

func (w *lineWriter) emit(data []byte) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	_, err := w.to.Write(data)
	return err
}
