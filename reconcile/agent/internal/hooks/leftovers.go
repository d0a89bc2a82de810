//go:build linux

package hooks

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
)

// mark is the variable by which the processes of a task's hooks are known.
func (t Task) mark() string { return "CLUSTERCTL_HOOK_ID=" + t.Token }

// killLeftovers ends what a task's hooks have left in their process groups, and reports whether all of
// it is gone. An agent that is killed takes a hook with it, but not that hook's children.
func killLeftovers(ctx context.Context, task Task) (areGone bool) {
	ctx, cancel := context.WithTimeout(ctx, unkillableWait)
	defer cancel()
	for {
		leftovers, _ := role.FindFamilies(task.owns) // What could not be listed cannot be killed.
		if len(leftovers) == 0 {
			return true
		}
		for _, leftover := range leftovers {
			_ = syscall.Kill(leftover.PID, syscall.SIGKILL)
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
}

// owns leaves out a daemon that a hook has started in a session of its own, as the end of a hook does.
func (t Task) owns(status role.Status) bool {
	process, err := procfs.NewProc(status.PID)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	if err != nil || stat.PGRP == stat.Session {
		return false
	}
	variables, _ := process.Environ()
	return slices.Contains(variables, t.mark())
}
