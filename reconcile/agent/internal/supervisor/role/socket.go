//go:build linux

package role

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// sessionsSocket is in the attempt's directory, which only the agent's user may enter.
const sessionsSocket = "sessions"

// acceptPause follows a failure to accept, as for want of descriptors.
const acceptPause = 100 * time.Millisecond

// openSocket returns a socket that use has bound or connected to the one in dir.
func openSocket(dir string, use func(socket int, address unix.Sockaddr) error) (*os.File, error) {
	folder, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(folder) }()
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// The folder's own path may be longer than the 107 bytes of an address.
	if err := use(socket, &unix.SockaddrUnix{Name: "/proc/self/fd/" + strconv.Itoa(folder) + "/" + sessionsSocket}); err != nil {
		_ = unix.Close(socket)
		return nil, err
	}
	return os.NewFile(uintptr(socket), sessionsSocket), nil
}

// Dial connects to the supervisor in dir. It fails with ENOENT if none has ever listened there,
// and with ECONNREFUSED once that has ended.
func Dial(dir string) (*os.File, error) { return openSocket(dir, unix.Connect) }

func listen(dir string) (*os.File, error) {
	return openSocket(dir, func(socket int, address unix.Sockaddr) error {
		return cmp.Or(unix.Bind(socket, address), unix.Listen(socket, maxSessions))
	})
}

// acceptAll serves each connection in a goroutine, until the listener is closed.
func acceptAll(listener *os.File, serve func(*os.File)) {
	raw, _ := listener.SyscallConn() // Only a nil file has none.
	for {
		var socket int
		var err error
		accept := func(descriptor uintptr) bool {
			socket, _, err = unix.Accept4(int(descriptor), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return !errors.Is(err, unix.EAGAIN)
		}
		switch {
		case raw.Read(accept) != nil:
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			go serve(os.NewFile(uintptr(socket), sessionsSocket))
		}
	}
}
