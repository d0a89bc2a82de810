//go:build linux

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// One more import can put a task's two processes behind the whole program, which triples their cost.
func TestASupervisorSkipsTheProgramsInitialisation(t *testing.T) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = null.Close() }()
	supervisor := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"clusterctl-supervisor", t.TempDir()},
		Env: []string{"CLUSTERCTL_INTERNAL_ROLE=1", "GODEBUG=inittrace=1"}, ExtraFiles: []*os.File{null, null},
	}
	trace, _ := supervisor.CombinedOutput() // It gets no order, and fails.
	if text := string(trace); !strings.Contains(text, "init os ") || strings.Contains(text, "descriptorpb") || strings.Contains(text, "init regexp") {
		t.Errorf("see what package role and its imports import. These were initialised:\n%s", trace)
	}
}

// One more import can put a submit behind etcd's initialisation, which doubles its cost.
func TestASubmitSkipsTheServersInitialisation(t *testing.T) {
	submit := exec.Command("/proc/self/exe", "submit", "--help")
	submit.Env = []string{"GODEBUG=inittrace=1"}
	trace, err := submit.CombinedOutput()
	if text := string(trace); err != nil || !strings.Contains(text, "init os ") || strings.Contains(text, "etcdserverpb") || strings.Contains(text, "client_golang/prometheus ") {
		t.Errorf("see what package command and its imports import. It gave %v, and these were initialised:\n%s", err, trace)
	}
}
