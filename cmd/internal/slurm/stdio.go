package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// stepFiles says where a step's ranks read and write.
type stepFiles struct {
	// Each of the three is empty or "all" for srun's own stream, "none", the number of the one rank that has srun's, or a file's pattern.
	input, output, errors    string
	openMode                 string
	isLabelled, isUnbuffered bool
}

// rankStdio is one rank's three streams.
type rankStdio struct {
	// input is nil for none.
	input          io.Reader
	output, errors *lineWriter
}

// finish writes what is left of the rank's output, and frees the other ranks' input from it.
func (r rankStdio) finish() error {
	if closer, isCloser := r.input.(io.Closer); isCloser {
		_ = closer.Close()
	}
	return errors.Join(r.output.flush(), r.errors.flush())
}

// open opens the files where srun runs. With hasTerminal, the caller gives the first rank srun's input.
func (f stepFiles) open(streams *console.Console, ranks []rank, hasTerminal bool) ([]rankStdio, error) {
	var mutex sync.Mutex
	opened := map[string]io.Writer{}
	writerFor := func(pattern string, own io.Writer, each rank) (*lineWriter, error) {
		writer := &lineWriter{mutex: &mutex, to: own, isUnbuffered: !f.isLabelled && (f.isUnbuffered || len(ranks) == 1)}
		if f.isLabelled {
			writer.label = fmt.Sprintf("%*d: ", len(strconv.Itoa(len(ranks)-1)), each.number)
		}
		if isOwn, isFile := choosesOwn(pattern, each, len(ranks)); !isFile {
			if !isOwn {
				writer.to = io.Discard
			}
			return writer, nil
		}
		name := expandFileName(pattern, each.env)
		if opened[name] == nil {
			file, err := openOutput(name, truncates(f.openMode, each.env))
			if err != nil {
				return nil, fmt.Errorf("cannot open the step's output: %w", err)
			}
			opened[name] = file
		}
		writer.to = opened[name]
		return writer, nil
	}
	all := make([]rankStdio, len(ranks))
	var readers []*io.PipeWriter
	for index, each := range ranks {
		var outputErr, errorsErr, inputErr error
		all[index].output, outputErr = writerFor(f.output, streams.Out, each)
		all[index].errors, errorsErr = writerFor(cmp.Or(f.errors, f.output), streams.Err, each)
		switch isOwn, isFile := choosesOwn(f.input, each, len(ranks)); {
		case isFile:
			all[index].input, inputErr = os.Open(expandFileName(f.input, each.env))
		case isOwn && !hasTerminal:
			input, feed := io.Pipe()
			all[index].input, readers = input, append(readers, feed)
		}
		if err := cmp.Or(outputErr, errorsErr, inputErr); err != nil {
			return nil, err
		}
	}
	if len(readers) > 0 {
		ignoreBackgroundReads()
		go broadcast(streams.In, readers)
	}
	return all, nil
}

// choosesOwn says whether a value of --input or --output gives one of so many ranks srun's own stream, or names a file.
func choosesOwn(value string, each rank, count int) (isOwn, isFile bool) {
	if number, err := parseNumber(value); err == nil && number < count {
		return number == each.number, false
	}
	isOwn = value == "" || strings.EqualFold(value, "all")
	return isOwn, !isOwn && !strings.EqualFold(value, "none")
}

// broadcast copies an input to every rank that still runs. The slowest reader sets the pace.
func broadcast(input io.Reader, readers []*io.PipeWriter) {
	buffer := make([]byte, session.ChunkBytes)
	for len(readers) > 0 {
		length, err := input.Read(buffer)
		readers = slices.DeleteFunc(readers, func(reader *io.PipeWriter) bool {
			if length == 0 {
				return false
			}
			_, closed := reader.Write(buffer[:length])
			return closed != nil
		})
		if err != nil {
			break
		}
	}
	for _, reader := range readers {
		_ = reader.Close()
	}
}

// maxLineBytes is how much of a line waits for its end.
const maxLineBytes = 64 << 10

// lineWriter keeps the lines of several ranks apart. A carriage return ends a line too, so that progress bars move.
type lineWriter struct {
	// mutex is shared by all writers of a step.
	mutex        *sync.Mutex
	to           io.Writer
	label        string
	isUnbuffered bool
	pending      []byte
	// isInLine says that the last line which was written has not ended.
	isInLine bool
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.pending = append(w.pending, data...)
	end := bytes.LastIndexAny(w.pending, "\r\n") + 1
	if w.isUnbuffered || len(w.pending) > maxLineBytes {
		end = len(w.pending)
	}
	return len(data), w.send(end)
}

// send writes the first so many bytes that are pending.
func (w *lineWriter) send(length int) error {
	var text []byte
	for line := range bytes.Lines(w.pending[:length]) {
		if !w.isInLine {
			text = append(text, w.label...)
		}
		text = append(text, line...)
		w.isInLine = !bytes.HasSuffix(line, []byte("\n"))
	}
	w.pending = slices.Delete(w.pending, 0, length)
	if len(text) == 0 {
		return nil
	}
	_, err := w.to.Write(text)
	if errors.Is(err, syscall.EPIPE) { // As in Slurm, `srun hostname | head -1` fails no rank.
		return nil
	}
	return err
}

func (w *lineWriter) flush() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.label != "" && (len(w.pending) > 0 || w.isInLine) { // Another rank's label would follow in the same line.
		w.pending = append(w.pending, '\n')
	}
	return w.send(len(w.pending))
}
