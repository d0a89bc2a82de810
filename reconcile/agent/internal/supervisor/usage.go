//go:build linux

package supervisor

import (
	"os"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/schema"
)

// Sample is a reading of a running attempt.
type Sample struct {
	At time.Time
	// CPUTime counts from the attempt's start.
	CPUTime time.Duration
	Memory  schema.Quantity
}

// Sample measures the attempt by its cgroup, or else by its processes. It reports whether that worked.
func (r Record) Sample() (Sample, bool) {
	cpuTime, hasCPU := r.Group.CPUTime()
	memory, hasMemory := r.Group.MemoryInUse()
	sample, isKnown := Sample{}, true
	if !hasCPU || !hasMemory {
		sample, isKnown = sampleDescendants(r.Supervisor)
	}
	if hasCPU {
		sample.At, sample.CPUTime = time.Now(), cpuTime
	}
	if hasMemory {
		sample.Memory = schema.Quantity(memory)
	}
	return sample, isKnown
}

func sampleDescendants(p role.Process) (Sample, bool) {
	census := recentCensus()
	self, exists := census.processes[p.PID]
	if !exists || self.Starttime != p.StartTicks {
		return Sample{}, false
	}
	// The time of a process that has ended is with the one that reaped it.
	ticks, pages := int64(self.CUTime+self.CSTime), int64(0)
	for family, index := []procfs.ProcStat{self}, 0; index < len(family) && index < len(census.processes); index++ {
		for _, child := range census.children[family[index].PID] {
			ticks += int64(child.UTime+child.STime) + int64(child.CUTime+child.CSTime)
			pages += int64(child.RSS)
			family = append(family, child)
		}
	}
	const tick = 10 * time.Millisecond
	return Sample{At: census.at, CPUTime: time.Duration(ticks) * tick, Memory: schema.Quantity(pages * int64(os.Getpagesize()))}, true
}

// census is the machine's processes at one time.
type census struct {
	at        time.Time
	processes map[int]procfs.ProcStat
	children  map[int][]procfs.ProcStat
}

// censusLife is how long one census serves every attempt, since each reads all of /proc.
const censusLife = time.Second

var lastCensus struct {
	sync.Mutex
	census
}

func recentCensus() census {
	lastCensus.Lock()
	defer lastCensus.Unlock()
	if time.Since(lastCensus.at) > censusLife {
		taken := census{processes: map[int]procfs.ProcStat{}, children: map[int][]procfs.ProcStat{}}
		all, _ := procfs.AllProcs()
		for _, candidate := range all {
			if status, err := candidate.Stat(); err == nil {
				taken.processes[status.PID] = status
				taken.children[status.PPID] = append(taken.children[status.PPID], status)
			}
		}
		taken.at = time.Now()
		lastCensus.census = taken
	}
	return lastCensus.census
}
