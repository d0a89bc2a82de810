package collector

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestHeapGrowsLessAsItGetsLarge(t *testing.T) {
	for liveMebibytes, want := range map[int64]int{0: 300, 320: 300, 640: 100, 1000: 33, 64 << 10: 33} {
		if got := growthPercent(liveMebibytes << 20); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", liveMebibytes, got, want)
		}
	}
}

func TestLimitOfACommandFollowsItsHeapAndEnds(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	ctx, stop := context.WithCancel(t.Context())
	PaceCommand(ctx)
	if limit := debug.SetMemoryLimit(-1); limit != roomyCommandBytes {
		t.Fatalf("the limit starts at %d", limit)
	}
	held := make([]byte, roomyCommandBytes)
	for debug.SetMemoryLimit(-1) == roomyCommandBytes {
		runtime.GC()
	}
	runtime.KeepAlive(held)
	for stop(); debug.SetMemoryLimit(-1) != math.MaxInt64; {
		runtime.GC()
	}
}
