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

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

// insideVariable marks the copy of the test program that has a network and mounts of its own.
const insideVariable = "CLUSTERCTL_CHAOS_INSIDE"

// unisolated says why the tests have no network of their own, or is nil.
var unisolated error

// The main thread stays with TestMain: Pdeathsig follows it, and no machine may move it to a namespace.
func init() { runtime.LockOSThread() }

// TestMain runs the tests in new namespaces, so that the host has none of their addresses and mounts.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		os.Exit(m.Run())
	}
	inside := exec.Command("/proc/self/exe", os.Args[1:]...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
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
	for _, program := range []string{"etcd", "ip", "ss", "bash", "flock", "gcc", "mkfs.ext4", "mount", "fsfreeze", "nsenter"} {
		_, err := exec.LookPath(program)
		missing = errors.Join(missing, err)
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		missing = errors.Join(missing, err)
	}
	if missing != nil {
		storetest.Lacks(t, "root, loop devices, etcd, iproute2 and e2fsprogs: "+missing.Error())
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
