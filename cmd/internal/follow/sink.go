package follow

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// maxLineBytes is where a prefixed line is broken.
const maxLineBytes = 64 << 10

// sink takes the output of one attempt.
type sink struct {
	stdout, stderr lineWriter
	// stampers is nil unless lines get their time.
	stampers map[api.Stream]*stamper
	// isInLine says of each stream that its last line has not ended.
	isInLine map[api.Stream]bool
}

func (r *reading) newSink(task int) *sink {
	prefix := ""
	if r.prefixed {
		job, _ := r.job.get()
		prefix = fmt.Sprintf("[%s] ", console.Safe(job.TaskName(task)))
	}
	var stampers map[api.Stream]*stamper
	if r.Timestamps {
		stampers = map[api.Stream]*stamper{api.Stdout: {}, api.Stderr: {}}
	}
	return &sink{
		stampers: stampers,
		isInLine: map[api.Stream]bool{},
		stdout:   lineWriter{to: r.streams.Out, stream: api.Stdout, screen: &r.screen, prefix: prefix},
		stderr:   lineWriter{to: r.streams.Err, stream: api.Stderr, screen: &r.screen, prefix: prefix},
	}
}

func (s *sink) write(chunk api.LogChunk) error {
	if chunk.IsGap { // The halves of two lines must not pass for one.
		for stream, isInLine := range s.isInLine {
			if isInLine {
				if err := s.write(api.LogChunk{Stream: stream, Data: []byte("\n")}); err != nil {
					return err
				}
			}
		}
	}
	s.isInLine[chunk.Stream] = !bytes.HasSuffix(chunk.Data, []byte("\n"))
	if stamper := s.stampers[chunk.Stream]; stamper != nil {
		chunk.Data = stamper.stamp(chunk)
	}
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

// screen is what the writers of all tasks share. Both streams usually reach the same terminal.
type screen struct {
	// turn guards the screen and all of its writers.
	turn sync.Mutex
	// unfinished is the writer on whose line the cursor stands, or nil if it is on a fresh line.
	unfinished *lineWriter
}

// lineWriter writes one stream of one task behind a prefix. It holds a line back until it is whole,
// so that the lines of tasks do not mix. A line with a carriage return is a progress bar, and shows
// as it is written. With no prefix, bytes are passed on as they come.
type lineWriter struct {
	to     io.Writer
	stream api.Stream
	screen *screen
	prefix string
	// line is the text since the last line feed, or the latest state of a bar. While this is the
	// screen's unfinished writer, its first shown bytes are on the screen, behind the prefix.
	line  []byte
	shown int
	// isBar says that the line has had a carriage return, and isReturned that this was its last byte.
	isBar, isReturned bool
	// output collects the bytes of one write.
	output []byte
}

func (w *lineWriter) write(data []byte) error {
	w.screen.turn.Lock()
	defer w.screen.turn.Unlock()
	if w.prefix == "" {
		_, err := w.to.Write(data)
		return err
	}
	for len(data) > 0 {
		text, ending := data, byte(0)
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			text, ending = data[:end], data[end]
		}
		if err := w.add(text, ending); err != nil {
			return err
		}
		data = data[min(len(text)+1, len(data)):]
	}
	return w.emit()
}

// add takes text, and the carriage return or line feed that follows it, or 0 if neither has come yet.
func (w *lineWriter) add(text []byte, ending byte) error {
	if w.isReturned && len(text) > 0 {
		w.startRedraw()
	}
	w.line = append(w.line, text...)
	w.isBar = w.isBar || ending == '\r'
	switch {
	case ending == '\n', ending == 0 && len(w.line) >= maxLineBytes:
		return w.endLine()
	case !w.isBar:
		return nil
	}
	err := w.show()
	if ending == '\r' {
		w.output, w.isReturned = append(w.output, '\r'), true
	}
	return err
}

// startRedraw drops a bar's last state, which the text that follows writes over.
func (w *lineWriter) startRedraw() {
	w.line, w.shown, w.isReturned = w.line[:0], 0, false
	if w.screen.unfinished == w {
		w.output = append(w.output, w.prefix...)
	}
}

func (w *lineWriter) endLine() error {
	err := w.show()
	w.output = append(w.output, '\n')
	w.line, w.isBar, w.isReturned, w.screen.unfinished = w.line[:0], false, false, nil
	return err
}

// show brings the line onto the screen: its new part, or all of it if the cursor is elsewhere.
func (w *lineWriter) show() (err error) {
	if other := w.screen.unfinished; other != w {
		if other != nil {
			err = w.displace(other)
		}
		w.output, w.shown, w.screen.unfinished = append(w.output, w.prefix...), 0, w
	}
	w.output, w.shown = append(w.output, w.line[w.shown:]...), len(w.line)
	return err
}

// displace moves the cursor off another writer's bar. Bars on one stream take turns on one line, as
// they would in a terminal, or else each of their steps would scroll it. Other text goes below the bar.
func (w *lineWriter) displace(other *lineWriter) error {
	if !w.isBar || other.stream != w.stream {
		other.output = append(other.output, '\n')
		return other.emit()
	}
	if other.width() > w.width() {
		w.output = fmt.Appendf(w.output, "\r%*s", other.width(), "")
	}
	w.output = append(w.output, '\r')
	return nil
}

func (w *lineWriter) width() int { return len(w.prefix) + utf8.RuneCount(w.line) }

func (w *lineWriter) flush() error {
	w.screen.turn.Lock()
	defer w.screen.turn.Unlock()
	if len(w.line) == 0 && !w.isBar {
		return nil
	}
	return errors.Join(w.endLine(), w.emit())
}

func (w *lineWriter) emit() error {
	if len(w.output) == 0 {
		return nil
	}
	_, err := w.to.Write(w.output)
	w.output = w.output[:0]
	return err
}
