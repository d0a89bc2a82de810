//go:build linux && cgo

package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// network is a switch in the test's own namespace.
type network struct {
	t        *testing.T
	machines int
}

func newNetwork(t *testing.T) *network {
	check(t, ip("link set lo up", "link add switch type bridge", "link set switch address 02:00:00:00:00:01",
		"address add 10.0.0.1/24 dev switch", "link set switch up"))
	// Agents list their sockets often. From Linux 6.2 each machine can have small tables of its own, which are quicker to read.
	for _, setting := range []string{"tcp_child_ehash_entries", "udp_child_hash_entries"} {
		_ = os.WriteFile("/proc/sys/net/ipv4/"+setting, []byte("256"), 0)
	}
	return &network{t: t}
}

func ip(lines ...string) error {
	command := exec.Command("ip", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	return execute(command)
}

// machine is a network and a mount namespace with a cable to the switch, and the program that runs in them.
type machine struct {
	t             *testing.T
	name, address string
	// inside runs functions on a thread that is in the namespaces. Its children are too, and die with it.
	inside chan func()
	thread int
	// disk is nil on a server, which keeps its records in etcd.
	disk *disk

	command, environment []string
	log                  string
	// readyFile, if set, is written by the program once it serves.
	readyFile string
	// identityFile, if set, is where its agent keeps its id.
	identityFile string
	process      *process
}

type process struct {
	*os.Process
	doomed atomic.Bool
	gone   chan struct{}
}

func (n *network) add(name string) *machine {
	n.machines++
	m := &machine{t: n.t, name: name, address: fmt.Sprint("10.0.0.", 1+n.machines), inside: make(chan func())}
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread and its namespace end with the goroutine.
		for run := range m.inside {
			run()
		}
	}()
	n.t.Cleanup(func() {
		if m.disk != nil {
			m.disk.speedUp()
		}
		m.killEverything()
		close(m.inside)
	})
	m.within(func() error {
		m.thread = syscall.Gettid()
		return syscall.Unshare(syscall.CLONE_NEWNET | syscall.CLONE_NEWNS)
	})
	check(n.t, ip(fmt.Sprintf("link add %s type veth peer name eth0 netns %d", name, m.thread), "link set "+name+" master switch up"))
	m.within(func() error { return ip("link set lo up", "address add "+m.address+"/24 dev eth0", "link set eth0 up") })
	return m
}

func (m *machine) namespace(kind string) string {
	return fmt.Sprintf("/proc/%d/task/%d/ns/%s", os.Getpid(), m.thread, kind)
}

func (m *machine) within(run func() error) {
	outcome := make(chan error)
	m.inside <- func() { outcome <- run() }
	check(m.t, <-outcome)
}

// start runs the machine's program. If that ends other than by kill, the test has failed.
func (m *machine) start() {
	check(m.t, os.RemoveAll(m.readyFile))
	log, err := os.OpenFile(m.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(m.t, err)
	command := exec.Command(m.command[0], m.command[1:]...)
	command.Env, command.Stdout, command.Stderr = append([]string{"PATH=" + os.Getenv("PATH")}, m.environment...), log, log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	m.within(func() error { return errors.Join(command.Start(), log.Close()) })
	started := &process{Process: command.Process, gone: make(chan struct{})}
	m.process = started
	go func() {
		defer close(started.gone)
		if err := command.Wait(); !started.doomed.Load() {
			text, _ := os.ReadFile(m.log)
			m.t.Errorf("%s ended by itself (%v):\n%s", m.name, err, text[max(0, len(text)-1500):])
		}
	}()
}

func (m *machine) kill() {
	if m.process != nil {
		m.process.doomed.Store(true)
		_ = m.process.Kill() // It may be gone already.
		<-m.process.gone
	}
}

func (m *machine) pause()  { check(m.t, m.process.Signal(syscall.SIGSTOP)) }
func (m *machine) resume() { check(m.t, m.process.Signal(syscall.SIGCONT)) }

// cutOff drops the machine's packets in silence: its own link stays up.
func (m *machine) cutOff()    { check(m.t, ip("link set "+m.name+" nomaster")) }
func (m *machine) reconnect() { check(m.t, ip("link set "+m.name+" master switch")) }

// cutLink drops the machine's packets to one peer in silence, by sending them to a card that no one has.
func (m *machine) cutLink(peer *machine) {
	m.within(func() error {
		return ip("neighbour replace " + peer.address + " lladdr 02:00:00:00:00:02 nud permanent dev eth0")
	})
}

func (m *machine) mendLink(peer *machine) {
	m.within(func() error { return ip("neighbour flush to " + peer.address + " nud permanent dev eth0") })
}

func (m *machine) isConnectedTo(peer *machine) bool {
	var connections []byte
	m.within(func() (err error) {
		connections, err = exec.Command("ss", "--no-header", "--numeric", "--tcp", "state", "established", "dst", peer.address).Output()
		return err
	})
	return len(connections) > 0
}
