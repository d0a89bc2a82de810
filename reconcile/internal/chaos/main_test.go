//go:build linux && cgo

package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// insideVariable marks the copy of the test program that has a network namespace of its own.
const insideVariable = "CLUSTERCTL_CHAOS_INSIDE"

// unisolated says why the tests have no network of their own, or is nil.
var unisolated error

// TestMain runs the tests in a new network namespace, so that nothing of theirs is on the host's network.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		os.Exit(m.Run())
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	inside := exec.Command("/proc/self/exe", os.Args[1:]...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if unisolated = inside.Start(); unisolated != nil {
		os.Exit(m.Run())
	}
	if inside.Wait() != nil {
		os.Exit(1)
	}
}

func skipUnlessEquipped(t *testing.T) {
	var missing error
	if unisolated != nil {
		missing = fmt.Errorf("no network namespace: %w", unisolated)
	}
	for _, program := range []string{"etcd", "ip", "flock", "gcc"} {
		_, err := exec.LookPath(program)
		missing = errors.Join(missing, err)
	}
	switch {
	case missing == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("this test needs root, etcd and iproute2: %v", missing)
	default:
		t.Skipf("this test needs root, etcd and iproute2: %v", missing)
	}
}

// patience is how long anything may take before the cluster counts as stuck.
const patience = 2 * time.Minute

// await ends the test as soon as anything has failed.
func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	if awaitRegardless(t, what, func() bool { return t.Failed() || happened() }); t.Failed() {
		t.FailNow()
	}
}

func awaitRegardless(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
