//go:build linux

package role

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A job's output file takes three processes. The launcher opens it, as the user and with the task's
// folder, umask and variables, and hands it to a copier. The supervisor sends the copier what to append.
// The copier answers with a line at its first fault, and with copierDone at its end.

const copierDone = "done"

// copierOrder is what a copier is told at its start.
type copierOrder struct {
	User User
	// MemoryLimit is the task's in bytes, or 0 for none.
	MemoryLimit int64
}

const (
	copyBytes = 256 << 10
	// longestLineWait is how long the start of a line waits for its end.
	longestLineWait = time.Second
)

// openFiles hands each output file to its copier, or exits. No message names the file, since every user may read those.
func (l *launching) openFiles(environment map[string]string) {
	for index, name := range l.outputFiles() {
		if err := handOver(l.Env.replacer(environment).Replace(name), toParent+1+index); err != nil {
			l.fail(CodeCannotRun, "cannot write an output file as %s: %v; name a file that this user can write on the node",
				l.User.Name, withoutPath(err))
		}
	}
}

func handOver(name string, socket int) error {
	if slash := strings.LastIndexByte(name, '/'); slash > 0 {
		if err := os.MkdirAll(name[:slash], 0o777); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return err
	}
	defer closeAll(file)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// /dev/stdout, for one, would lead the output back into itself.
	if null, _ := os.Stat(os.DevNull); !info.Mode().IsRegular() && !os.SameFile(info, null) {
		return errors.New("it is not a regular file")
	}
	return errors.Join(unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0), unix.Close(socket))
}

// copyToFile is all that a copier does. It writes as the user, so that quotas hold.
func copyToFile() error {
	// When the node shuts down, the task's last words come after these.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_ = os.WriteFile("/proc/self/comm", []byte("task-output"), 0)
	orders, socket := inheritPipes()
	var order copierOrder
	if err := json.NewDecoder(orders).Decode(&order); err != nil {
		return err
	}
	// It is outside the task's cgroup, so the user must not be able to take it over as a debugger does.
	if err := errors.Join(become(order.User), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return err
	}
	// With no file, the task never started, and its exit says why.
	if file := receiveFile(socket); file != nil {
		target := &appender{file: file, faults: socket, room: roomIn(file, order.MemoryLimit)}
		copyLines(socket, target.append)
		target.close()
	}
	_, err := fmt.Fprintln(socket, copierDone)
	return err
}

// roomIn returns how much a task may add to a file. One on a tmpfs takes memory, which the kernel
// charges to the copier and not to the task.
func roomIn(file *os.File, memoryLimit int64) int64 {
	var system unix.Statfs_t
	info, err := file.Stat()
	if memoryLimit > 0 && err == nil && info.Mode().IsRegular() && unix.Fstatfs(int(file.Fd()), &system) == nil && system.Type == unix.TMPFS_MAGIC {
		return memoryLimit
	}
	return math.MaxInt64
}

func receiveFile(socket *os.File) *os.File {
	control, length := make([]byte, unix.CmsgSpace(4)), 0
	raw, _ := socket.SyscallConn() // Only a nil file has none.
	_ = raw.Read(func(descriptor uintptr) bool {
		var err error
		_, length, _, _, err = unix.Recvmsg(int(descriptor), make([]byte, 1), control, 0)
		return !errors.Is(err, unix.EAGAIN)
	})
	messages, _ := unix.ParseSocketControlMessage(control[:length])
	if len(messages) != 1 {
		return nil
	}
	descriptors, _ := unix.ParseUnixRights(&messages[0])
	if len(descriptors) != 1 {
		return nil
	}
	return os.NewFile(uintptr(descriptors[0]), "output")
}

// copyLines passes on whole lines where it can, so that those of tasks that share a file do not mix.
func copyLines(from *os.File, write func([]byte)) {
	buffer, held := make([]byte, copyBytes), 0
	for {
		length, err := from.Read(buffer[held:])
		filled := held + length
		end := bytes.LastIndexByte(buffer[:filled], '\n') + 1
		if err != nil || end == 0 && filled == len(buffer) {
			end = filled
		}
		if end > 0 {
			write(buffer[:end])
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		switch {
		case end == filled:
			_ = from.SetReadDeadline(time.Time{})
		case end > 0 || held == 0: // Another line has begun.
			_ = from.SetReadDeadline(time.Now().Add(longestLineWait))
		}
		held = copy(buffer, buffer[end:filled])
	}
}

// appender goes on after a failed write, since a full disk may get room again.
type appender struct {
	file   *os.File
	faults io.Writer
	// room is how many more bytes the file may get.
	room int64
	// missing counts the bytes that were lost since the last write that worked.
	missing   int64
	hasFailed bool
}

func (a *appender) append(data []byte) {
	if int64(len(data)) > a.room {
		a.room = 0
		a.missing += int64(len(data))
		a.report(errors.New("it is in memory, on a tmpfs, and has grown by the task's memory limit"))
		return
	}
	// Over NFS, only a lock keeps the appends of two nodes from overwriting each other. A file
	// system that has no locks is written without.
	a.lock(unix.F_WRLCK)
	defer a.lock(unix.F_UNLCK)
	if a.missing > 0 {
		if _, err := a.file.Write(missingLine(a.missing)); err != nil {
			a.missing += int64(len(data))
			return
		}
	}
	written, err := a.file.Write(data)
	a.room -= int64(written)
	a.missing = int64(len(data) - written)
	a.report(err)
}

func (a *appender) lock(kind int16) {
	_ = unix.FcntlFlock(a.file.Fd(), unix.F_SETLKW, &unix.Flock_t{Type: kind})
}

func (a *appender) close() {
	if a.missing > 0 {
		a.append(nil)
	}
	a.report(a.file.Close())
}

func (a *appender) report(err error) {
	if err != nil && !a.hasFailed {
		a.hasFailed = true
		_, _ = fmt.Fprintln(a.faults, withoutPath(err))
	}
}
