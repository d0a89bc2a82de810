//go:build linux

package bench

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// runs is how often a measurement is repeated. The median counts.
const runs = 5

// cost is what one run took.
type cost struct {
	// slowest is the CPU time of the slowest step, for work that has steps.
	slowest time.Duration
	// cpu counts all threads of the process. Unlike time, it leaves out what other programs take.
	time, cpu time.Duration
	bytes     uint64
}

// measure gives the bytes that work allocates.
func measure(work func()) cost {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start, cpuAtStart := time.Now(), cpuTime()
	work()
	elapsed, cpu := time.Since(start), cpuTime()-cpuAtStart
	runtime.ReadMemStats(&after)
	return cost{time: elapsed, cpu: cpu, bytes: after.TotalAlloc - before.TotalAlloc}
}

// cpuTime is what this process has used so far.
func cpuTime() time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
		panic(err)
	}
	return time.Duration(used.Nano())
}

// medians takes turns between its contenders, so that a noisy moment hits them alike.
func medians(contenders ...func() cost) []cost {
	times, sizes := make([][]time.Duration, len(contenders)), make([][]uint64, len(contenders))
	for range runs {
		for index, run := range contenders {
			took := run()
			times[index], sizes[index] = append(times[index], took.time), append(sizes[index], took.bytes)
		}
	}
	middle := make([]cost, len(contenders))
	for index := range middle {
		slices.Sort(times[index])
		slices.Sort(sizes[index])
		middle[index] = cost{time: times[index][runs/2], bytes: sizes[index][runs/2]}
	}
	return middle
}

// reportGrowth compares some work with ten times as much.
func reportGrowth(b *testing.B, once, tenfold func() cost) {
	took := medians(once, tenfold)
	report(b, map[string]float64{
		"ms-small": took[0].time.Seconds() * 1000, "ms-large": took[1].time.Seconds() * 1000,
		"times-the-time": float64(took[1].time) / float64(took[0].time), "times-the-memory": float64(took[1].bytes) / float64(took[0].bytes),
	})
}
