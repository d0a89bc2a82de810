package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/clusterctl/clusterctl/providers/internal/trust"
)

const (
	kubeletSocket      = "kubelet.sock"
	maxSocketPathBytes = 107
	probeTimeout       = 2 * time.Second
)

// checkDirectory makes the directory if need be, and says why plugins cannot be hosted there.
func checkDirectory(dir string) error {
	socket := filepath.Join(dir, kubeletSocket)
	if len(socket) > maxSocketPathBytes {
		return fmt.Errorf("a socket's path is at most %d bytes long, and %s has %d: choose a shorter directory", maxSocketPathBytes, socket, len(socket))
	}
	if live, err := listens(socket); live {
		return fmt.Errorf("a kubelet or another agent listens on %s, so that directory is left alone", socket)
	} else if err != nil {
		return fmt.Errorf("cannot tell whether a kubelet uses %s, so that directory is left alone: %w", dir, err)
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return trust.Check(absolute)
}

// listens returns false with no error only if it is certain that nothing listens on the socket.
func listens(socket string) (bool, error) {
	connection, err := net.DialTimeout("unix", socket, probeTimeout)
	if err == nil {
		return true, connection.Close()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return false, nil
	}
	return false, err
}

// clearSockets removes dead sockets, and those of device plugins, which makes them register
// again. It returns the number of these plugins. Other programs keep their sockets.
func clearSockets(ctx context.Context, dir string) (int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	var plugins atomic.Int32
	var group sync.WaitGroup
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket {
			continue
		}
		group.Go(func() {
			socket := filepath.Join(dir, entry.Name())
			live, err := listens(socket)
			if err != nil || live && !isPlugin(ctx, socket) {
				return
			}
			if os.Remove(socket) == nil && live {
				plugins.Add(1)
			}
		})
	}
	group.Wait()
	return int(plugins.Load()), nil
}

func isPlugin(ctx context.Context, socket string) bool {
	connection, err := dial(socket)
	if err != nil {
		return false
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err = v1beta1.NewDevicePluginClient(connection).GetDevicePluginOptions(ctx, &v1beta1.Empty{})
	return err == nil
}

// dial connects at the first call. It has a dialer of its own, since a path is not a URL.
func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
}

// listener is kubelet.sock, which a kubelet that starts later replaces with its own.
type listener struct {
	*net.UnixListener
	path string
	file fs.FileInfo
}

func listen(dir string) (*listener, error) {
	path := filepath.Join(dir, kubeletSocket)
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	socket.SetUnlinkOnClose(false)
	// A socket that is removed at once is not in place, and is made again like any other.
	file, err := os.Lstat(path)
	if err = cmp.Or(err, os.Chmod(path, 0o600)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, socket.Close())
	}
	return &listener{socket, path, file}, nil
}

func (l *listener) inPlace() bool {
	file, err := os.Lstat(l.path)
	return err == nil && os.SameFile(file, l.file)
}

// Close leaves another's socket alone.
func (l *listener) Close() error {
	if l.inPlace() {
		_ = os.Remove(l.path)
	}
	return l.UnixListener.Close()
}
