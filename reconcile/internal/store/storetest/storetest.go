// Package storetest starts a stock etcd for tests.
package storetest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Etcd is a stock etcd with default limits, on loopback.
type Etcd struct {
	// Address is the host and port for clients.
	Address string
	Process *os.Process
	command *exec.Cmd
	output  *log
	exited  chan struct{}
}

// Start runs the etcd on PATH until the test ends. Without one it skips the test, or fails it
// under CI=true. scheme is http or https, and flags are added to the command.
func Start(t testing.TB, scheme string, flags ...string) (etcd Etcd) {
	t.Helper()
	for range 3 { // Another program may take the port before etcd does.
		if etcd = launch(t, scheme, append([]string{"--listen-peer-urls", "http://127.0.0.1:0"}, flags...)); etcd.becomesReady() {
			return etcd
		}
	}
	t.Fatalf("etcd did not start:\n%s", etcd.output.text.String())
	return etcd
}

// StartThree is Start for a cluster of three members.
func StartThree(t testing.TB) (members []Etcd) {
	t.Helper()
	for range 3 {
		var peers, cluster []string
		for index := range 3 {
			peers = append(peers, "http://"+freeAddress(t))
			cluster = append(cluster, fmt.Sprint(index, "=", peers[index]))
		}
		members = nil
		for index, peer := range peers {
			members = append(members, launch(t, "http", []string{
				"--name", fmt.Sprint(index), "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
				"--initial-cluster", strings.Join(cluster, ","), "--election-timeout", "300",
			}))
		}
		if !slices.ContainsFunc(members, func(member Etcd) bool { return !member.becomesReady() }) {
			return members
		}
	}
	t.Fatal("three members of etcd did not start")
	return nil
}

// Restart kills the process, and starts another on its data and address.
func (e Etcd) Restart(t testing.TB) Etcd {
	t.Helper()
	e.stop()
	command := exec.Command(e.command.Path, e.command.Args[1:]...)
	command.Dir = e.command.Dir
	next := run(t, command, e.Address)
	if !next.becomesReady() {
		t.Fatalf("etcd did not start again:\n%s", next.output.text.String())
	}
	return next
}

func launch(t testing.TB, scheme string, flags []string) Etcd {
	t.Helper()
	program, err := exec.LookPath("etcd")
	if err != nil {
		Lacks(t, "etcd on PATH")
	}
	address := freeAddress(t)
	command := exec.Command(program, append([]string{
		"--data-dir", "data", "--heartbeat-interval", "20", "--election-timeout", "100",
		"--listen-client-urls", scheme + "://" + address, "--advertise-client-urls", scheme + "://" + address,
	}, flags...)...)
	command.Dir = t.TempDir()
	return run(t, command, address)
}

// Lacks skips a test that needs what is not there, or fails it under CI=true.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("this test needs " + what)
	}
	t.Skip("this test needs " + what)
}

func run(t testing.TB, command *exec.Cmd, address string) Etcd {
	etcd := Etcd{Address: address, command: command, output: &log{ready: make(chan struct{})}, exited: make(chan struct{})}
	command.Stderr = etcd.output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	etcd.Process = command.Process
	go func() {
		_ = command.Wait()
		close(etcd.exited)
	}()
	t.Cleanup(etcd.stop)
	return etcd
}

func (e Etcd) stop() {
	_ = e.Process.Kill()
	<-e.exited
}

func (e Etcd) becomesReady() bool {
	select {
	case <-e.output.ready:
		return true
	case <-e.exited:
	case <-time.After(time.Minute):
		e.stop()
	}
	return false
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// log closes ready once etcd says that it serves.
type log struct {
	text  bytes.Buffer
	once  sync.Once
	ready chan struct{}
}

func (l *log) Write(data []byte) (int, error) {
	l.text.Write(data)
	if bytes.Contains(l.text.Bytes(), []byte("ready to serve client requests")) {
		l.once.Do(func() { close(l.ready) })
	}
	return len(data), nil
}
