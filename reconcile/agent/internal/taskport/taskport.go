//go:build linux

// Package taskport connects to the ports that a task listens on, and to no others. An agent is
// often root, and its node's services may trust whatever comes from loopback.
package taskport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	dialTimeout = 5 * time.Second
	// stateListen is the kernel's TCP_LISTEN.
	stateListen = 10
)

// Task is the processes below a supervisor, and their user.
type Task struct {
	Supervisor role.Process
	UID        int
}

// listener is a socket that listens.
type listener struct {
	address netip.Addr
	uid     int
	inode   uint64
}

// Port is one that a task was found to listen on.
type Port struct {
	number schema.Port
	uid    int
	// addresses lead to the task, and listeners are all that the port then had.
	addresses []netip.Addr
	listeners []listener
}

// Find looks for the task's sockets on a port, at whichever address they listen.
func Find(task Task, number schema.Port) (Port, error) {
	all, err := listenersOn(number)
	if err != nil {
		return Port{}, err
	}
	if len(all) == 0 {
		return Port{}, fmt.Errorf("the task does not listen on port %d", number)
	}
	own, err := task.heldOf(all)
	if err != nil {
		return Port{}, err
	}
	addresses := addressesOf(own, all)
	if len(addresses) == 0 {
		return Port{}, fmt.Errorf("the task does not listen on port %d, and a program outside it does", number)
	}
	return Port{number: number, uid: task.UID, addresses: addresses, listeners: all}, nil
}

// Dial connects to the port.
func (p Port) Dial(ctx context.Context) (socket *net.TCPConn, err error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	for _, address := range p.addresses {
		socket, err = dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, uint16(p.number)))
		if err == nil {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the task takes no connection on port %d: %w", p.number, err)
	}
	if err := p.checkNoStranger(); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// checkNoStranger fails if another user has taken the port since it was found.
func (p Port) checkNoStranger() error {
	now, err := listenersOn(p.number)
	if slices.ContainsFunc(now, func(l listener) bool { return l.uid != p.uid && !slices.Contains(p.listeners, l) }) {
		return fmt.Errorf("port %d has just passed to a program outside the task", p.number)
	}
	return err
}

func listenersOn(port schema.Port) ([]listener, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	sockets, err := proc.NetTCP() //nolint:staticcheck // Its successor needs the kernel module tcp_diag, which not every host has.
	if err != nil {
		return nil, err
	}
	sockets6, err := proc.NetTCP6() //nolint:staticcheck // Likewise.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []listener
	for _, socket := range append(sockets, sockets6...) {
		if address, ok := netip.AddrFromSlice(socket.LocalAddr); ok && socket.St == stateListen && socket.LocalPort == uint64(port) {
			found = append(found, listener{address.Unmap(), int(socket.UID), socket.Inode})
		}
	}
	return found, nil
}

// heldOf returns the listeners of the task's user that one of its processes has open. A process
// whose files the kernel hides from the agent counts as having them all.
func (t Task) heldOf(listeners []listener) ([]listener, error) {
	processes, err := role.FindFamilies(func(status role.Status) bool {
		return status.PID == t.Supervisor.PID && status.StartTicks == t.Supervisor.StartTicks
	})
	open, isHidden := map[string]bool{}, false
	for _, process := range processes {
		dir := fmt.Sprintf("/proc/%d/fd", process.PID)
		files, err := os.ReadDir(dir)
		isHidden = isHidden || errors.Is(err, fs.ErrPermission) && process.PID != t.Supervisor.PID
		for _, file := range files {
			target, err := os.Readlink(filepath.Join(dir, file.Name()))
			isHidden = isHidden || errors.Is(err, fs.ErrPermission)
			open[target] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(listeners), func(l listener) bool {
		return l.uid != t.UID || !isHidden && !open[fmt.Sprintf("socket:[%d]", l.inode)]
	}), err
}

// addressesOf returns those at which a connection reaches one of own, and none of the others among all.
func addressesOf(own, all []listener) []netip.Addr {
	var addresses []netip.Addr
	for _, l := range own {
		addresses = append(addresses, l.addresses()...)
	}
	for _, other := range all {
		if !slices.Contains(own, other) {
			addresses = slices.DeleteFunc(addresses, other.covers)
		}
	}
	return addresses
}

// addresses returns where to try a listener. One on [::] takes IPv4 too, unless it has said otherwise.
func (l listener) addresses() []netip.Addr {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	switch l.address {
	case netip.IPv4Unspecified():
		return []netip.Addr{loopback}
	case netip.IPv6Unspecified():
		return []netip.Addr{netip.IPv6Loopback(), loopback}
	default:
		return []netip.Addr{l.address}
	}
}

// covers reports whether the listener comes first for connections to an address.
func (l listener) covers(address netip.Addr) bool {
	return l.address == address || l.address.IsUnspecified() && l.address.Is4() == address.Is4()
}
