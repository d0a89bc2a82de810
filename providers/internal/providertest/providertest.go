//go:build linux

// Package providertest has what the tests of providers share.
package providertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/providers"
)

// Must ends the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError checks that err holds each of the words.
func WantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

// Dir is like t.TempDir, but short enough for sockets, and private whatever the umask.
func Dir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "provider")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

// Write makes an executable file and the directories above it, and returns its path.
func Write(t *testing.T, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A process forked meanwhile would hold the file open, and so keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// Script writes a shell script.
func Script(t *testing.T, path, body string) string {
	t.Helper()
	return Write(t, path, "#!/bin/sh\n"+body+"\n")
}

// Link makes a symbolic link and the directories above it.
func Link(t *testing.T, path, target string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.Symlink(target, path))
}

// Eventually waits until the condition holds.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Watch runs the provider's Watch until stop is called or the test ends.
func Watch(t *testing.T, provider providers.Provider, changed func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- provider.(providers.Watcher).Watch(ctx, changed) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Watch: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// Summary has a line for each device, with what is known of it.
func Summary(facts providers.Facts) string {
	var lines []string
	for _, device := range facts.Devices {
		words := []string{fmt.Sprintf("%s %d %s", device.Type, device.Index, device.ID), device.Path}
		if device.Major != nil {
			words = append(words, fmt.Sprintf("%d:%d", *device.Major, *device.Minor))
		}
		words = append(append(words, device.MoreFiles...), device.BusID)
		if device.NUMANode != nil {
			words = append(words, fmt.Sprint("numa=", *device.NUMANode))
		}
		if device.Group != "" {
			words = append(words, "group="+device.Group)
		}
		if !device.Healthy {
			words = append(words, "unhealthy:")
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(append(words, device.Reason), " ")), " "))
	}
	return strings.Join(lines, "\n")
}

// WantDevices checks the lines of the Summary of what the provider discovers.
func WantDevices(t *testing.T, provider providers.Provider, lines ...string) providers.Facts {
	t.Helper()
	facts, err := provider.Discover(t.Context())
	Must(t, err)
	if got, want := Summary(facts), strings.Join(lines, "\n"); got != want {
		t.Errorf("got the devices\n%s\nwant\n%s", got, want)
	}
	return facts
}

// WantNote checks that a note holds the words.
func WantNote(t *testing.T, notes []string, words string) {
	t.Helper()
	if !strings.Contains(strings.Join(notes, "\n"), words) {
		t.Errorf("got the notes %q, want one with %q", notes, words)
	}
}
