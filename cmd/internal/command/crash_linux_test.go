package command

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
)

// crashingWriter panics on a goroutine of its own, as a library might.
type crashingWriter struct{}

func (crashingWriter) Write([]byte) (int, error) {
	go func() { panic("on purpose") }()
	select {}
}

func TestACrashOnAnyGoroutineNeverExitsWithTwo(t *testing.T) {
	if os.Getenv("COMMAND_TEST_CRASH") != "" {
		if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
			t.Fatal(err)
		}
		Execute([]string{"version"}, &console.Console{Out: crashingWriter{}, Err: os.Stderr}, Host{})
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "COMMAND_TEST_CRASH=1")
	output, err := child.CombinedOutput()
	if child.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGABRT || !bytes.Contains(output, []byte("panic: on purpose")) {
		t.Errorf("%v:\n%s", err, output)
	}
}
