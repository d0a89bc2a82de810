// Package console is a command's standard streams: results on one, all else on the other,
// colour only on a terminal, and users' text kept as text.
package console

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/term"
)

// Console holds the standard streams.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
	// NoColor turns colour off on a terminal too.
	NoColor bool
}

// Standard returns the console of this process.
func Standard() *Console { return &Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr} }

// descriptor returns a stream's file descriptor, or -1 if it is no file.
func descriptor[Stream any](stream Stream) int {
	if file, ok := any(stream).(*os.File); ok {
		return int(file.Fd())
	}
	return -1
}

// Palette returns the colours for one of the two outputs.
func (c *Console) Palette(stream io.Writer) Palette {
	wanted := !c.NoColor && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return Palette{Enabled: wanted && term.IsTerminal(descriptor(stream))}
}

// ErrWidth returns the width of standard error in columns, or 0 if it is no terminal.
func (c *Console) ErrWidth() int {
	width, _, err := term.GetSize(descriptor(c.Err))
	if err != nil {
		return 0
	}
	return width
}

// Print writes a result that is already safe for a terminal.
func (c *Console) Print(result string) error {
	_, err := io.WriteString(c.Out, result)
	return err
}

// Notef writes one line to standard error.
func (c *Console) Notef(format string, arguments ...any) {
	fmt.Fprintln(c.Err, Safe(fmt.Sprintf(format, arguments...)))
}

// Warnf writes a warning to standard error.
func (c *Console) Warnf(format string, arguments ...any) {
	fmt.Fprintln(c.Err, c.Palette(c.Err).Paint(Yellow, "Warning:"), Safe(fmt.Sprintf(format, arguments...)))
}

// Fail writes an error to standard error. Its later lines are indented, so that text inside
// it cannot pass for a message of its own.
func (c *Console) Fail(err error) {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for index, line := range lines {
		lines[index] = Safe(strings.TrimLeft(line, "\t"))
	}
	fmt.Fprintln(c.Err, c.Palette(c.Err).Paint(Red, "Error:"), strings.Join(lines, "\n  "))
}

// Logger returns the log of a command that keeps running.
func (c *Console) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(c.Err, nil)) }

// CanAsk reports whether someone may be there to answer a question.
func (c *Console) CanAsk() bool { return term.IsTerminal(descriptor(c.In)) }

const maxAnswerBytes = 4096

// Ask returns the line that answers a question, or "" if the input ends before the line does.
func (c *Console) Ask(question string) (string, error) {
	fmt.Fprint(c.Err, question)
	answer, err := bufio.NewReader(io.LimitReader(c.In, maxAnswerBytes)).ReadString('\n')
	if errors.Is(err, io.EOF) {
		fmt.Fprintln(c.Err)
		return "", nil
	}
	return strings.TrimSpace(answer), err
}

// ExitOnPanic is deferred at the top of a goroutine, so that a crash exits with 1. Go's own
// code for it is 2, which scripts read as "there are changes".
func ExitOnPanic() {
	if cause := recover(); cause != nil {
		Restore()
		fmt.Fprintf(os.Stderr, "clusterctl crashed, which is a bug: %s\n\n%s", Safe(fmt.Sprint(cause)), debug.Stack())
		os.Exit(1)
	}
}
