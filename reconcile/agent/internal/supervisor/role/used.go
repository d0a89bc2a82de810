//go:build linux

package role

import (
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup/group"
)

// Used is what the kernel has counted of a task that has ended.
type Used struct {
	CPUTime time.Duration `json:"cpu_time"`
	// LargestProcess is the most memory that one of its processes had, in bytes.
	LargestProcess int64 `json:"largest_process"`
}

// measureUsed is for when every process of the task has been reaped, and its group still exists.
func measureUsed(confined group.Group) *Used {
	var children syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children) != nil {
		return nil
	}
	used := &Used{CPUTime: time.Duration(children.Utime.Nano() + children.Stime.Nano()), LargestProcess: children.Maxrss << 10}
	if cpuTime, isKnown := confined.CPUTime(); isKnown {
		used.CPUTime = cpuTime
	}
	// A process's size includes libraries that count against no limit of the task's. The group's own
	// peak is only a bound, since the file cache fills it.
	if peak, isKnown := confined.PeakMemory(); isKnown {
		used.LargestProcess = min(used.LargestProcess, peak)
	}
	return used
}
