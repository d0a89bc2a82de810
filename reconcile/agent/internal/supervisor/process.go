//go:build linux

package supervisor

import (
	"context"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// The pauses between rounds of SIGKILL. A process that is stuck in a driver can take minutes to go.
const (
	firstKillPause   = 10 * time.Millisecond
	longestKillPause = 2 * time.Second
)

// process identifies a process for good, though its id will be used again.
type process struct {
	PID        int    `json:"pid"`
	StartTicks uint64 `json:"start_ticks"`
	BootID     string `json:"boot_id"`
}

func identify(pid int) (process, error) {
	found, err := procfs.NewProc(pid)
	if err != nil {
		return process{}, err
	}
	status, err := found.Stat()
	return process{PID: pid, StartTicks: status.Starttime, BootID: bootID()}, err
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// mark is a number that no other process of this boot gives. The launcher makes it its soft
// limit on file locks, which Linux does not enforce but passes on through fork, exec and
// setsid. That tells the task's processes from all others when their supervisor is gone.
func (p process) mark() uint64 {
	const pidBits = 22
	return 1<<62 | p.StartTicks<<pidBits | uint64(p.PID)
}

// takeMark marks the calling process. Under a hard limit it stays unmarked.
func (p process) takeMark() {
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: p.mark(), Max: unix.RLIM_INFINITY})
}

// owns reports whether a process is p, or has its mark.
func (p process) owns(other procfs.Proc, status procfs.ProcStat) bool {
	if status.Starttime < p.StartTicks {
		return false
	}
	if status.PID == p.PID && status.Starttime == p.StartTicks {
		return true
	}
	limits, err := other.Limits()
	return err == nil && limits.FileLocks == p.mark()
}

// killLeftovers ends the processes of an attempt whose supervisor has died, and waits until they are gone.
func (p process) killLeftovers(ctx context.Context) error {
	if p.PID == 0 || p.BootID != bootID() {
		return nil
	}
	// A process can fork and exit while a scan passes it, so it takes two empty scans to be sure.
	for pause, emptyScans := firstKillPause, 0; ; pause = min(2*pause, longestKillPause) {
		leftovers, err := findFamilies(p.owns)
		if emptyScans++; err != nil || len(leftovers) > 0 {
			emptyScans = 0
		}
		if emptyScans == 2 {
			return nil
		}
		for _, leftover := range leftovers {
			_ = syscall.Kill(leftover.PID, syscall.SIGKILL)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// signalDescendants signals every process below this one. It goes by process group, which
// also reaches a child that is forked meanwhile. The launcher's session keeps strangers out
// of those groups.
func signalDescendants(signals ...syscall.Signal) {
	self := os.Getpid()
	descendants, _ := findFamilies(func(_ procfs.Proc, status procfs.ProcStat) bool { return status.PPID == self })
	groups := map[int]bool{}
	for _, descendant := range descendants {
		if group := descendant.PGRP; group > 1 && !groups[group] {
			groups[group] = true
			for _, signal := range signals {
				_ = syscall.Kill(-group, signal)
			}
		}
	}
}

// findFamilies returns the living processes that isHead accepts, and their descendants.
func findFamilies(isHead func(procfs.Proc, procfs.ProcStat) bool) ([]procfs.ProcStat, error) {
	all, err := procfs.AllProcs()
	var found []procfs.ProcStat
	children := map[int][]procfs.ProcStat{}
	for _, candidate := range all {
		status, err := candidate.Stat()
		switch {
		case err != nil, status.State == "Z" && status.NumThreads <= 1:
		case isHead(candidate, status):
			found = append(found, status)
		default:
			children[status.PPID] = append(children[status.PPID], status)
		}
	}
	for index := 0; index < len(found); index++ {
		found = append(found, children[found[index].PID]...)
	}
	return found, err
}
