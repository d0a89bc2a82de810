//go:build linux

// Package agenttest holds what the tests of the agent's packages share.
package agenttest

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// Patience is how long a test waits before it gives up.
const Patience = 30 * time.Second

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NeedRoot skips the test for an ordinary user, but not in CI.
func NeedRoot(t testing.TB) {
	t.Helper()
	switch {
	case os.Geteuid() == 0:
	case os.Getenv("CI") == "true":
		t.Fatal("this test needs root")
	default:
		t.Skip("this test needs root")
	}
}

// SharedDir returns a temporary directory that every user may write to.
func SharedDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "agent-test-") //nolint:usetesting // t.TempDir lies in a private folder.
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	Must(t, os.Chmod(dir, 0o777|os.ModeSticky))
	return dir
}

// AwaitPID waits for a task to write a process id and a newline to a file.
func AwaitPID(t testing.TB, path string) (pid int) {
	t.Helper()
	Eventually(t, path, func() bool {
		content, _ := os.ReadFile(path)
		text, isWhole := strings.CutSuffix(string(content), "\n")
		pid, _ = strconv.Atoi(text)
		return isWhole && pid > 0
	})
	return pid
}

// Status returns a process's status, and whether it still runs.
func Status(pid int) (procfs.ProcStat, bool) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, false
	}
	status, err := process.Stat()
	return status, err == nil && (status.State != "Z" || status.NumThreads > 1)
}

// IsAlive reports whether a process still runs.
func IsAlive(pid int) bool {
	_, isAlive := Status(pid)
	return isAlive
}
