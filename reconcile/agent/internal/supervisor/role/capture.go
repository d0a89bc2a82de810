//go:build linux

package role

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
)

// lastReads bounds the reading after the task's end, when only a stranger that was handed a
// pipe can still write. It empties two pipes of the largest size that a user may set.
const lastReads = 2 * (1 << 20 / output.MaxWriteBytes)

// capture copies a task's two pipes to its outputs. It uses epoll, which alone tells which of
// them had data first.
type capture struct {
	// stdout and stderr are the task's ends.
	stdout, stderr *os.File
	epoll          int
	streams        map[int32]output.Stream
	// ending is closed to wake the copy when the task is gone.
	ending *os.File
	// done is closed when the copy has ended.
	done chan struct{}
	to   *outputs
}

func startCapture(to *outputs, owner User) (*capture, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	c := &capture{epoll: epoll, streams: map[int32]output.Stream{}, done: make(chan struct{}), to: to}
	for stream, file := range map[output.Stream]**os.File{output.Stdout: &c.stdout, output.Stderr: &c.stderr, "": &c.ending} {
		if *file, err = c.addPipe(stream); err != nil {
			return nil, err
		}
	}
	if os.Geteuid() == 0 {
		// Only a pipe's owner may open it again, as scripts do by the name /dev/stderr.
		if err := errors.Join(c.stdout.Chown(owner.UID, owner.GID), c.stderr.Chown(owner.UID, owner.GID)); err != nil {
			return nil, err
		}
	}
	if err := unix.SetNonblock(epoll, true); err != nil {
		return nil, err
	}
	watched := os.NewFile(uintptr(epoll), "epoll")
	poller, err := watched.SyscallConn()
	// Only a file that Go's poller has taken on accepts a deadline.
	if err := errors.Join(err, watched.SetReadDeadline(time.Time{})); err != nil {
		return nil, err
	}
	go c.copy(poller)
	return c, nil
}

func (c *capture) addPipe(stream output.Stream) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	c.streams[int32(ends[0])] = stream
	return os.NewFile(uintptr(ends[1]), "pipe"), errors.Join(unix.SetNonblock(ends[0], true), c.arm(unix.EPOLL_CTL_ADD, ends[0]))
}

// arm asks for one event, so that a pipe that was just read queues up behind the other.
func (c *capture) arm(operation, pipe int) error {
	return unix.EpollCtl(c.epoll, operation, pipe, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(pipe)})
}

// copy waits on poller, which is c.epoll as Go's own poller watches it.
func (c *capture) copy(poller syscall.RawConn) {
	buffer, events := make([]byte, output.MaxWriteBytes), make([]unix.EpollEvent, 1)
	for isEnding, readsLeft := false, lastReads+len(c.streams); readsLeft > 0; {
		var ready int
		_ = poller.Read(func(uintptr) bool {
			ready, _ = unix.EpollWait(c.epoll, events, 0) // It does not wait, so no signal interrupts it.
			return ready != 0 || isEnding
		})
		if ready <= 0 {
			break
		}
		pipe, stream := int(events[0].Fd), c.streams[events[0].Fd]
		if stream == "" {
			isEnding = true
		} else if length, _ := unix.Read(pipe, buffer); length != 0 {
			_ = c.arm(unix.EPOLL_CTL_MOD, pipe)
			if length > 0 {
				c.to.write(stream, buffer[:length])
			}
		}
		if isEnding {
			readsLeft--
		}
	}
	close(c.done)
}

// finish stores what is left in the pipes, and returns the offset of the output's end.
func (c *capture) finish(exit *Exit, hasStarted bool) int64 {
	close(c.to.ending)
	closeAll(c.ending)
	<-c.done
	return c.to.close(exit, hasStarted)
}
