package command

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A server's heap may grow by mostGrowthPercent between two collections while it stays within
// roomyHeapBytes, and always by leastGrowthPercent. So a small one spends little time on garbage,
// and a large one little memory. A fixed limit would stall a cluster that needs more.
const (
	roomyHeapBytes     = 1280 << 20
	mostGrowthPercent  = 300
	leastGrowthPercent = 33
)

func growthPercent(liveBytes uint64) int {
	fitting := int64(100*roomyHeapBytes/max(liveBytes, 1)) - 100 //nolint:gosec // The quotient is far below 2^63.
	return int(min(max(fitting, leastGrowthPercent), mostGrowthPercent))
}

// paceCollector sets the garbage collector's pace now and after each collection, until ctx ends.
// It leaves that to an operator who sets GOGC or GOMEMLIMIT.
func paceCollector(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64() + live[1].Value.Uint64()))
	runtime.AddCleanup(new([32]byte), paceCollector, ctx) // A smaller object might share its memory with a live one.
}
