// Package storetest starts a stock etcd for tests.
package storetest

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

// Etcd is a stock etcd with default limits, on loopback.
type Etcd struct {
	// Address is the host and port for clients.
	Address string
	Process *os.Process
}

// Start runs the etcd on PATH until the test ends. Without one it skips the test, or fails it
// under CI=true. scheme is http or https, and flags are added to the command.
func Start(t *testing.T, scheme string, flags ...string) Etcd {
	t.Helper()
	program, err := exec.LookPath("etcd")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal("this test needs etcd on PATH")
	} else if err != nil {
		t.Skip("this test needs etcd on PATH")
	}
	var output *log
	for range 3 { // Another program may take the port before etcd does.
		address := freeAddress(t)
		command := exec.Command(program, append([]string{
			"--data-dir", "data", "--heartbeat-interval", "20", "--election-timeout", "100",
			"--listen-client-urls", scheme + "://" + address, "--advertise-client-urls", scheme + "://" + address,
			"--listen-peer-urls", "http://127.0.0.1:0",
		}, flags...)...)
		output = &log{ready: make(chan struct{})}
		command.Dir, command.Stderr = t.TempDir(), output
		if run(t, command, output.ready) {
			return Etcd{Address: address, Process: command.Process}
		}
	}
	t.Fatalf("etcd did not start:\n%s", output.text.String())
	return Etcd{}
}

func run(t *testing.T, command *exec.Cmd, ready <-chan struct{}) bool {
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	stop := func() {
		_ = command.Process.Kill()
		<-exited
	}
	t.Cleanup(stop)
	select {
	case <-ready:
		return true
	case <-exited:
	case <-time.After(time.Minute):
		stop()
	}
	return false
}

func freeAddress(t *testing.T) string {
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
