//go:build linux

package role

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// After a command's end, what it left in the background gets this time and these bytes to finish
// writing. The bytes also empty a pipe of the largest size that a user may set.
const (
	lastOutputTime  = time.Second
	lastOutputBytes = 2 << 20
)

// attached is a command whose input and output go to a client: one that exec started, or the task's own.
type attached struct {
	link *session.Link
	ends stdio
	// log gets a copy of the output. It is empty but for the task's own command.
	log stdio
	// launched is closed once report is set.
	launched chan struct{}
	report   launchReport
	// hasWholeInput says that the end of the input has arrived.
	hasWholeInput atomic.Bool
	// isOutputEnding says that the output has only its last time and bytes left.
	isOutputEnding atomic.Bool
	// drained is closed once the link has all of the output, and the exit.
	drained chan struct{}
	pumps   sync.WaitGroup

	// mutex keeps a signal from following the command's end, when its id may be another's.
	mutex sync.Mutex
	// pid is 0 once the command has ended.
	pid int
}

// attach starts to copy the input and output of a process.
func attach(pid int, ends, log stdio) *attached {
	a := &attached{link: session.NewLink(), ends: ends, log: log, pid: pid, launched: make(chan struct{}), drained: make(chan struct{})}
	go a.feed()
	a.pumps.Go(func() { a.pump(session.KindStdout, ends.output, log.output) })
	if ends.errors != nil {
		a.pumps.Go(func() { a.pump(session.KindStderr, ends.errors, log.errors) })
	}
	return a
}

func (a *attached) noteLaunch(report launchReport) {
	a.report = report
	close(a.launched)
}

// feed passes on the input. If the client is gone it leaves the input open, so that a part does not pass for the whole.
func (a *attached) feed() {
	const endOfFile = "\x04"
	isInLine := false
	for frame, ok := a.link.Receive(); ok; frame, ok = a.link.Receive() {
		switch {
		case frame.Kind == session.KindStdin && len(frame.Payload) > 0:
			if _, err := a.ends.input.Write(frame.Payload); err != nil {
				return // The window fills, and the client sends no more.
			}
			isInLine = !bytes.HasSuffix(frame.Payload, []byte("\n"))
		case frame.Kind != session.KindInputEnd:
		case !a.ends.isTerminal:
			closeAll(a.ends.input)
		case isInLine: // The first only ends the line.
			_, _ = a.ends.input.WriteString(endOfFile + endOfFile)
		default:
			_, _ = a.ends.input.WriteString(endOfFile)
		}
	}
}

// pump passes on one output. While the window is full it reads nothing, which holds up the command alone.
func (a *attached) pump(kind session.Kind, file, log *os.File) {
	buffer := make([]byte, session.ChunkBytes)
	for left := lastOutputBytes; left > 0; {
		length, err := file.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) { // The time may have gone by in waiting for the client.
			err = control(file, func(descriptor int) error {
				length, err = unix.Read(descriptor, buffer)
				return err
			})
		}
		if err != nil || length == 0 {
			return
		}
		if log != nil {
			_, _ = log.Write(buffer[:length])
		}
		a.link.Send(session.Frame{Kind: kind, Payload: bytes.Clone(buffer[:length])})
		if a.isOutputEnding.Load() {
			left -= length
		}
	}
}

// endOutput gives what still writes a last moment.
func (a *attached) endOutput() {
	a.isOutputEnding.Store(true)
	for _, file := range []*os.File{a.ends.output, a.ends.errors} {
		_ = file.SetReadDeadline(time.Now().Add(lastOutputTime))
	}
}

// signal signals the command's process group.
func (a *attached) signal(signal syscall.Signal) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.pid != 0 {
		_ = syscall.Kill(-a.pid, signal)
	}
}

// obey acts on a frame as it arrives.
func (a *attached) obey(frame session.Frame) {
	switch frame.Kind {
	case session.KindInputEnd:
		a.hasWholeInput.Store(true)
	case session.KindResize:
		if size, err := session.Decode[session.Size](frame); err == nil && a.ends.isTerminal {
			resize(a.ends.output, size)
		}
	case session.KindSignal:
		if signal := unix.SignalNum("SIG" + string(frame.Payload)); signal != 0 {
			a.signal(signal)
		}
	}
}

// hangUp ends the command as a closed terminal does, and kills it after grace.
func (a *attached) hangUp(grace time.Duration) {
	a.signal(syscall.SIGHUP)
	a.signal(syscall.SIGCONT)
	time.AfterFunc(grace, func() { a.signal(syscall.SIGKILL) })
}

// noteEnd sends the exit after the last output. why explains a signal.
func (a *attached) noteEnd(status syscall.WaitStatus, why string) {
	a.mutex.Lock()
	a.pid = 0
	a.mutex.Unlock()
	go func() {
		defer close(a.drained)
		a.pumps.Wait()
		closeAll(a.ends.input)
		a.log.close()
		go discard(a.ends.output)
		go discard(a.ends.errors)
		<-a.launched
		exit := session.Exit{Code: status.ExitStatus(), Message: a.report.Failure}
		if status.Signaled() {
			exit = session.Exit{Code: signalCode(status.Signal()), Message: cmp.Or(a.report.Failure, why)}
		}
		exit.Code = cmp.Or(a.report.Code, exit.Code)
		a.link.Send(session.Encode(session.KindExit, exit))
	}()
}

// discard reads a pipe to its end, so that what runs on in the background gets no SIGPIPE.
func discard(pipe *os.File) {
	if pipe.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, pipe)
		closeAll(pipe)
	}
}
