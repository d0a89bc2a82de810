//go:build linux

package cgroup

import (
	"time"

	"github.com/opencontainers/cgroups/fscommon"

	"github.com/clusterctl/clusterctl/schema"
)

// CPUTime returns all that the group's processes have used, and whether that is known.
func (g Group) CPUTime() (time.Duration, bool) {
	if g.IsV2 {
		microseconds, err := fscommon.GetValueByKey(g.Accounting, "cpu.stat", "usage_usec")
		return time.Duration(microseconds) * time.Microsecond, err == nil
	}
	nanoseconds, err := fscommon.GetCgroupParamUint(g.Accounting, "cpuacct.usage")
	return time.Duration(nanoseconds), err == nil
}

// MemoryInUse leaves out the file cache that the kernel would drop first.
func (g Group) MemoryInUse() (bytes schema.Quantity, isKnown bool) {
	totalFile, idleKey := "memory.usage_in_bytes", "total_inactive_file"
	if g.IsV2 {
		totalFile, idleKey = "memory.current", "inactive_file"
	}
	total, totalErr := fscommon.GetCgroupParamUint(g.Memory, totalFile)
	idle, idleErr := fscommon.GetValueByKey(g.Memory, "memory.stat", idleKey)
	return schema.Quantity(total - min(idle, total)), totalErr == nil && idleErr == nil
}

// MemoryKills reports whether the kernel has killed a process of the group for lack of memory,
// and if so whether the group had reached its own limit. If not, the machine ran out.
func (g Group) MemoryKills() (wasKilled, atLimit bool) {
	if g.IsV2 {
		kills, _ := fscommon.GetValueByKey(g.Memory, "memory.events", "oom_kill")
		refusals, _ := fscommon.GetValueByKey(g.Memory, "memory.events", "oom")
		return kills > 0, kills > 0 && refusals > 0
	}
	kills, _ := fscommon.GetValueByKey(g.Memory, "memory.oom_control", "oom_kill")
	limit, _ := fscommon.GetCgroupParamUint(g.Memory, "memory.limit_in_bytes")
	peak, _ := fscommon.GetCgroupParamUint(g.Memory, "memory.max_usage_in_bytes")
	peakWithSwap, _ := fscommon.GetCgroupParamUint(g.Memory, "memory.memsw.max_usage_in_bytes")
	// The charge that was refused is no part of the peak.
	const largestCharge = 2 << 20
	return kills > 0, kills > 0 && max(peak, peakWithSwap)+largestCharge >= limit
}
