// Package collector paces Go's garbage collector by the size of the heap, so that a small one spends
// little time on garbage, and a large one little memory. A fixed limit would stall a cluster that needs
// more. An operator who sets GOGC or GOMEMLIMIT gets Go's own rules instead.
package collector

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A server's heap may grow by mostGrowthPercent between two collections while it stays within
// roomyServerBytes, and always by leastGrowthPercent.
const (
	roomyServerBytes   = 1280 << 20
	roomyCommandBytes  = 160 << 20
	mostGrowthPercent  = 300
	leastGrowthPercent = 33
)

func growthPercent(liveBytes int64) int {
	return int(min(max(100*roomyServerBytes/max(liveBytes, 1)-100, leastGrowthPercent), mostGrowthPercent))
}

// PaceServer sets a server's pace until ctx ends.
func PaceServer(ctx context.Context) {
	follow(func(liveBytes int64) bool {
		debug.SetGCPercent(growthPercent(liveBytes))
		// News of a collection can come late, and a pace that was set for a smaller heap then overshoots.
		debug.SetMemoryLimit(max(roomyServerBytes*5/4, liveBytes*3/2))
		return ctx.Err() == nil
	})
}

// PaceCommand sets, until ctx ends, the pace of a command that opens the store itself. That one's heap
// grows faster than news of a collection arrives, so it gets a limit, which errs towards less memory.
func PaceCommand(ctx context.Context) {
	follow(func(liveBytes int64) bool {
		percent, limit := mostGrowthPercent, max(roomyCommandBytes, liveBytes*7/4)
		isOver := ctx.Err() != nil
		if isOver {
			percent, limit = 100, math.MaxInt64
		}
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
		return !isOver
	})
}

// follow calls adjust now and after each collection, until it returns false.
func follow(adjust func(liveBytes int64) bool) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	if adjust(int64(live[0].Value.Uint64() + live[1].Value.Uint64())) { //nolint:gosec // No heap nears 2^63 bytes.
		runtime.AddCleanup(new([32]byte), follow, adjust) // A smaller object might share its memory with a live one.
	}
}
