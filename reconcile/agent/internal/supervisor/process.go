//go:build linux

package supervisor

import (
	"context"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
)

// owns reports whether a process is p, or has its mark.
func owns(p role.Process, status role.Status) bool {
	if status.StartTicks < p.StartTicks {
		return false
	}
	if status.PID == p.PID && status.StartTicks == p.StartTicks {
		return true
	}
	other, err := procfs.NewProc(status.PID)
	if err != nil {
		return false
	}
	limits, err := other.Limits()
	return err == nil && limits.FileLocks == p.Mark()
}

// killLeftovers ends the processes of an attempt whose supervisor has died, and waits until they are gone.
func killLeftovers(ctx context.Context, p role.Process) error {
	if p.PID == 0 || p.BootID != role.BootID() {
		return nil
	}
	// A process can fork and exit while a scan passes it, so it takes two empty scans to be sure.
	for pause, emptyScans := role.FirstKillPause, 0; ; pause = min(2*pause, role.LongestKillPause) {
		leftovers, err := role.FindFamilies(func(status role.Status) bool { return owns(p, status) })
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
