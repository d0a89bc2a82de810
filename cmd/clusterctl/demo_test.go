//go:build linux

package main

import (
	"bytes"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// demo is a run of the demo's script, with a temporary directory of its own.
type demo struct {
	*exec.Cmd
	scratch string
	output  bytes.Buffer
}

// newDemo runs the demo on a clusterctl that first runs the shell code in intercept.
// Demos run one at a time, since two clusters that start together would pick the same port.
func newDemo(t *testing.T, intercept string) *demo {
	t.Helper()
	wrapper := filepath.Join(t.TempDir(), "wrapper")
	syscall.ForkLock.Lock()
	err := os.WriteFile(wrapper, []byte("#!/bin/sh\n"+intercept+"\nexec clusterctl \"$@\"\n"), 0o755)
	syscall.ForkLock.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	d := &demo{Cmd: exec.Command("../../examples/demo/demo.sh", wrapper), scratch: t.TempDir()}
	d.Env = append(os.Environ(), "TMPDIR="+d.scratch, "GORACE=atexit_sleep_ms=0")
	d.Stdout, d.Stderr, d.SysProcAttr = &d.output, &d.output, &syscall.SysProcAttr{Setpgid: true}
	return d
}

func (d *demo) expect(t *testing.T, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(d.output.Bytes()) {
			t.Errorf("nothing matches %s in:\n%s", pattern, &d.output)
		}
	}
	if left, err := os.ReadDir(d.scratch); err != nil || len(left) > 0 {
		t.Errorf("files left behind: %v, %v", left, err)
	}
	if !eventually(func() bool { return len(d.survivors()) == 0 }) {
		t.Errorf("processes left behind: %v", d.survivors())
	}
}

// survivors returns the processes that work in the demo's directory.
func (d *demo) survivors() []string {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd") // The pattern is valid.
	return slices.DeleteFunc(links, func(link string) bool {
		directory, _ := os.Readlink(link) // Others' processes are not ours.
		return !strings.HasPrefix(directory, d.scratch)
	})
}

func TestDemo(t *testing.T) {
	d := newDemo(t, "")
	if err := d.Run(); err != nil {
		t.Error(err)
	}
	d.expect(t, `Apply complete`, `No changes`, `Hello from job \S+ on local, port \d+`,
		`pretrain .* running .* gpu-0\d \(simulated\) gpu 0-7, gpu-0\d \(simulated\) gpu 0-7`, `detect-b .* pending .* queue_limit`, `\[########\]`, `\[.*\+.*\]`,
		`guarantee.gpu = 16 -> 24\n\nImpact on jobs\n  start  finetune \(nlp\) +8 gpu on gpu-04\n`+
			`  evict  sweep \(adhoc\) +8 gpu on gpu-04, running \w+: nlp takes back its guarantee for job finetune\n\n`,
		`1 job starts, 1 is evicted`, `finetune .* running .* gpu-04 \(simulated\) gpu 0-7\n`, `sweep .* pending .* was evicted before`)
	if evicted := strings.Count(d.output.String(), "was evicted before"); evicted != 1 {
		t.Errorf("%d jobs were evicted, and the plan named one", evicted)
	}
}

func TestDemoCleansUpAfterAFailure(t *testing.T) {
	d := newDemo(t, `[ "$1" != nodes ] || exit 1`)
	if d.Run() == nil {
		t.Error("the demo succeeded although a command failed")
	}
	d.expect(t, `Hello from job`)
}

func TestDemoCleansUpAfterCtrlC(t *testing.T) {
	// As a terminal does, the signal goes to the demo's whole process group, which is its own.
	d := newDemo(t, `[ "$1" != nodes ] || kill -INT 0`)
	// Tests that run in the background ignore SIGINT, and without a handler the demo would too.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	if d.Run() == nil {
		t.Error("the demo succeeded although it was interrupted")
	}
	d.expect(t, `Hello from job`)
}
