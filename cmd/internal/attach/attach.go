// Package attach joins this process's standard streams, terminal and signals to a command on the cluster.
package attach

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

// ErrLeft says that the user has left before the command's end.
var ErrLeft = errors.New("left without waiting for the command, which is hung up")

// resetModes undoes what a full-screen program that was cut off has switched on: the other screen,
// colours, a hidden cursor, reports of the mouse, marks around pasted text, and other codes for keys.
const resetModes = "\x1b[?1047l\x1b[0m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[>4m\x1b[?1l\x1b>"

const (
	// doubleInterrupt is the time within which a second Ctrl-C leaves.
	doubleInterrupt = time.Second
	interruptKey    = "\x03"
)

// Mode says what of this process a command gets, beside its output.
type Mode struct {
	Input, Terminal bool
	// Signals passes on those that would end this process.
	Signals bool
}

func (m Mode) isRaw() bool { return m.Input && m.Terminal }

// Check refuses a mode that the streams cannot give.
func (m Mode) Check(streams *console.Console) error {
	if m.isRaw() && !streams.CanAsk() {
		return errors.New("-it needs a terminal as standard input: for a pipe or a file, use -i alone")
	}
	return nil
}

// Call is a method of the client that runs a session.
type Call func(context.Context, client.Stdio) (session.Exit, error)

// attachment is one Run.
type attachment struct {
	Mode
	streams, notes *console.Console
	leave          context.CancelCauseFunc
	resizes        chan session.Size
	signals        chan session.Signal
	// isInContact is false until the command is reached, and during an outage.
	isInContact atomic.Bool

	// mutex keeps the terminal from being made raw after it was restored.
	mutex                       sync.Mutex
	wasReached, wasTold, isOver bool
	// toldWait is the last reason why the command could not start yet.
	toldWait string
}

// Run makes a call with the streams. It leaves the terminal as it found it, and reports whether the command was ever reached.
func (m Mode) Run(ctx context.Context, streams *console.Console, call Call) (exit session.Exit, wasReached bool, err error) {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	a := &attachment{Mode: m, streams: streams, notes: m.Notes(streams), leave: leave, resizes: make(chan session.Size, 1), signals: make(chan session.Signal, 8)}
	stdio := client.Stdio{Stdout: streams.Out, Stderr: streams.Err, Resizes: a.resizes, Signals: a.signals, Contact: a.noteContact}
	if m.Input {
		stdio.Stdin = a
	}
	received := make(chan os.Signal, 8)
	defer signal.Stop(received)
	for _, wanted := range m.wantedSignals() {
		if !signal.Ignored(wanted) { // Asking for it would undo nohup.
			signal.Notify(received, wanted)
		}
	}
	go a.followSignals(ctx, received)
	if m.Terminal {
		stdio.Terminal = new(a.size())
	}
	defer func() { wasReached = a.finish(err != nil || exit.Code > 128) }()
	exit, err = call(ctx, stdio)
	return exit, false, err
}

// Notes returns streams whose messages start at the margin also while the terminal is raw.
func (m Mode) Notes(streams *console.Console) *console.Console {
	if !m.isRaw() || streams.ErrWidth() == 0 {
		return streams
	}
	notes := *streams
	notes.Err = carriageReturner{streams.Err}
	return &notes
}

type carriageReturner struct{ io.Writer }

func (c carriageReturner) Write(text []byte) (int, error) {
	_, err := c.Writer.Write(append([]byte("\r"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...))
	return len(text), err
}

func (a *attachment) size() session.Size {
	rows, columns := a.streams.TerminalSize()
	return session.Size{Rows: uint16(rows), Columns: uint16(columns)}
}

// Read reads standard input. A raw terminal makes no signal of Ctrl-C, so during an outage this does its work.
func (a *attachment) Read(buffer []byte) (int, error) {
	length, err := a.streams.In.Read(buffer)
	if a.isRaw() && (err != nil || !a.isInContact.Load() && bytes.Contains(buffer[:length], []byte(interruptKey))) {
		a.leave(ErrLeft)
		return 0, ErrLeft
	}
	return length, err
}

// noteContact tells of each wait once. The terminal turns raw only once there is a command to type to.
func (a *attachment) noteContact(cause error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.isInContact.Store(cause == nil)
	refusal, _ := errors.AsType[*api.Error](cause)
	switch {
	case cause == nil && !a.wasReached:
		a.wasReached = true
		a.makeRaw()
	case cause == nil && a.wasTold:
		a.notes.Notef("The command is back in reach.")
	case refusal != nil && refusal.Code == api.NotReady && refusal.Message != a.toldWait:
		a.toldWait = refusal.Message
		a.notes.Notef("Waiting: %v.", cause)
	case cause == nil, a.wasTold, refusal != nil && refusal.Code == api.NotReady:
	default:
		a.notes.Warnf("%v. Trying again; Ctrl-C gives up.", cause)
	}
	a.wasTold = cause != nil
}

// makeRaw is called with the mutex held.
func (a *attachment) makeRaw() {
	if a.isRaw() && a.wasReached && !a.isOver {
		if err := a.streams.MakeRaw(); err != nil {
			a.leave(err)
		}
	}
}

func (a *attachment) finish(wasCutOff bool) (wasReached bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.isOver = true
	console.Restore()
	if wasCutOff && a.Terminal && a.wasReached && a.streams.OutIsTerminal() {
		_ = a.streams.Print(resetModes + "\n")
	}
	return a.wasReached
}

func (m Mode) wantedSignals() (wanted []os.Signal) {
	if m.Terminal {
		wanted = append(wanted, screenSignals...)
	}
	if m.isRaw() {
		wanted = append(wanted, syscall.SIGQUIT)
	}
	if m.Signals {
		wanted = append(wanted, syscall.SIGHUP)
		for passed := range passedSignals {
			wanted = append(wanted, passed)
		}
	}
	return wanted
}

func (a *attachment) followSignals(ctx context.Context, received <-chan os.Signal) {
	defer console.ExitOnPanic()
	var lastInterrupt time.Time
	for {
		var got os.Signal
		select {
		case got = <-received:
		case <-ctx.Done():
			return
		}
		isStop := got == os.Interrupt || got == syscall.SIGTERM || got == syscall.SIGQUIT
		switch name, isPassed := passedSignals[got]; {
		// A shell at a terminal would ignore a stop, and a command that is out of reach would not get it.
		case got == syscall.SIGHUP, isStop && (a.isRaw() || !a.isInContact.Load()):
			a.leave(ErrLeft)
		case got == os.Interrupt && time.Since(lastInterrupt) < doubleInterrupt:
			a.leave(ErrLeft)
		case isPassed:
			send(ctx, a.signals, name)
		default: // The window has changed, or this process was stopped and its shell has reset the terminal.
			a.mutex.Lock()
			a.makeRaw()
			a.mutex.Unlock()
			send(ctx, a.resizes, a.size())
		}
		if got == os.Interrupt {
			lastInterrupt = time.Now()
		}
	}
}

func send[Value session.Size | session.Signal](ctx context.Context, to chan<- Value, value Value) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
