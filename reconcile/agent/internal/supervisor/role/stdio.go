//go:build linux

package role

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// Input is schema.Input, which this package may not import.
type Input string

const terminalInput Input = "terminal"

// stdio is a command's three standard descriptors, or the supervisor's ends of them. A terminal is
// one file: on the command's side it is all three, and on the supervisor's it is input and output.
type stdio struct {
	input, output, errors *os.File
	isTerminal            bool
}

func (s stdio) close() { closeAll(s.input, s.output, s.errors) }

// handTo lets a user open the files again, as scripts do by the name /dev/stderr.
func (s stdio) handTo(owner User) (err error) {
	for _, file := range []*os.File{s.input, s.output, s.errors} {
		if file != nil && os.Geteuid() == 0 {
			err = errors.Join(err, file.Chown(owner.UID, -1))
		}
	}
	return err
}

// openStdio returns a terminal of that size, or three pipes if it is nil.
func openStdio(size *session.Size, owner User) (ours, theirs stdio, err error) {
	if size != nil {
		ours, theirs, err = openTerminal(*size)
	} else {
		var inputErr, outputErr, errorsErr error
		theirs.input, ours.input, inputErr = os.Pipe()
		ours.output, theirs.output, outputErr = os.Pipe()
		ours.errors, theirs.errors, errorsErr = os.Pipe()
		err = cmp.Or(inputErr, outputErr, errorsErr)
	}
	if err = cmp.Or(err, theirs.handTo(owner)); err != nil {
		ours.close()
		theirs.close()
	}
	return ours, theirs, err
}

func openTerminal(size session.Size) (ours, theirs stdio, err error) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return ours, theirs, err
	}
	ours = stdio{input: master, output: master, isTerminal: true}
	var number uint32
	err = control(master, func(descriptor int) error {
		settings, err := unix.IoctlGetTermios(descriptor, unix.TCGETS)
		if err != nil {
			return err
		}
		settings.Iflag |= unix.IUTF8 // So that a backspace erases a whole character.
		number, err = unix.IoctlGetUint32(descriptor, unix.TIOCGPTN)
		return cmp.Or(err, unix.IoctlSetTermios(descriptor, unix.TCSETS, settings), unix.IoctlSetPointerInt(descriptor, unix.TIOCSPTLCK, 0))
	})
	if err != nil {
		return ours, theirs, err
	}
	resize(master, size)
	slave, err := os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|syscall.O_NOCTTY, 0)
	return ours, stdio{input: slave, output: slave, errors: slave, isTerminal: true}, err
}

// resize does nothing to a terminal that is closed.
func resize(terminal *os.File, size session.Size) {
	_ = control(terminal, func(descriptor int) error {
		return unix.IoctlSetWinsize(descriptor, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// control uses a file's descriptor. Unlike Fd, it leaves the file with Go's poller.
func control(file *os.File, use func(descriptor int) error) (err error) {
	raw, _ := file.SyscallConn() // Only a nil file has none.
	closedErr := raw.Control(func(descriptor uintptr) { err = use(int(descriptor)) })
	return cmp.Or(closedErr, err)
}

// duplicateForPoller returns another descriptor of a file, which waits only through Go's poller.
func duplicateForPoller(file *os.File) (duplicate *os.File, err error) {
	err = control(file, func(descriptor int) error {
		duplicate, err = os.OpenFile("/proc/self/fd/"+strconv.Itoa(descriptor), os.O_WRONLY, 0)
		return err
	})
	return duplicate, err
}
