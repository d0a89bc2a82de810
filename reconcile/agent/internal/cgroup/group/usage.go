//go:build linux

package group

import "time"

// CPUTime returns all that the group's processes have used, and whether that is known.
func (g Group) CPUTime() (time.Duration, bool) {
	if g.IsV2 {
		microseconds, err := readEntry(g.Accounting, "cpu.stat", "usage_usec")
		return time.Duration(microseconds) * time.Microsecond, err == nil
	}
	nanoseconds, err := readNumber(g.Accounting, "cpuacct.usage")
	return time.Duration(nanoseconds), err == nil
}

// MemoryInUse leaves out the file cache that the kernel would drop first.
func (g Group) MemoryInUse() (bytes int64, isKnown bool) {
	totalFile, idleKey := "memory.usage_in_bytes", "total_inactive_file"
	if g.IsV2 {
		totalFile, idleKey = "memory.current", "inactive_file"
	}
	total, totalErr := readNumber(g.Memory, totalFile)
	idle, idleErr := readEntry(g.Memory, "memory.stat", idleKey)
	return int64(total - min(idle, total)), totalErr == nil && idleErr == nil
}

// PeakMemory returns the most that the group has held, with its file cache. Under v2 that takes Linux 5.19.
func (g Group) PeakMemory() (bytes int64, isKnown bool) {
	file := "memory.max_usage_in_bytes"
	if g.IsV2 {
		file = "memory.peak"
	}
	peak, err := readNumber(g.Memory, file)
	return int64(peak), err == nil
}

// MemoryKills reports whether the kernel has killed a process of the group for lack of memory,
// and if so whether the group had reached its own limit. If not, the machine ran out.
func (g Group) MemoryKills() (wasKilled, atLimit bool) {
	if g.IsV2 {
		kills, _ := readEntry(g.Memory, "memory.events", "oom_kill")
		refusals, _ := readEntry(g.Memory, "memory.events", "oom")
		return kills > 0, kills > 0 && refusals > 0
	}
	kills, _ := readEntry(g.Memory, "memory.oom_control", "oom_kill")
	if kills == 0 {
		return false, false
	}
	limit, _ := readNumber(g.Memory, "memory.limit_in_bytes")
	peak, _ := readNumber(g.Memory, "memory.max_usage_in_bytes")
	peakWithSwap, _ := readNumber(g.Memory, "memory.memsw.max_usage_in_bytes")
	// The charge that was refused is no part of the peak.
	const largestCharge = 2 << 20
	return true, max(peak, peakWithSwap)+largestCharge >= limit
}

// ProcessRefusals reports whether the kernel has refused the group a process or a thread, and the group's limit on those.
func (g Group) ProcessRefusals() (wasRefused bool, limit uint64) {
	refusals, _ := readEntry(g.Processes, "pids.events", "max")
	if refusals == 0 {
		return false, 0
	}
	limit, _ = readNumber(g.Processes, "pids.max")
	return true, limit
}
