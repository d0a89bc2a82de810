//go:build linux

package agent

import (
	"context"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/schema"
)

// The pauses between two samples of a task, which double from the first to the longest.
const (
	firstSamplePause   = 250 * time.Millisecond
	longestSamplePause = 5 * time.Second
)

// usage returns the attempt's measured CPU and memory, or nil if they are unknown. The result is read only.
func (t *attempt) usage() schema.Amount {
	if measured := t.measured.Load(); measured != nil && t.status.Load().Exit == nil {
		return *measured
	}
	return nil
}

// measure keeps the usage and the tally of a started attempt current until ctx ends. room is nil if it has no devices.
func (a *agent) measure(ctx context.Context, t *attempt, room *schema.Allocation, record supervisor.Record) {
	sum := t.tallySoFar()
	last := supervisor.Sample{At: record.StartedAt}
	due := time.After(min(time.Until(last.At.Add(firstSamplePause)), firstSamplePause))
	for pause := firstSamplePause; ; pause = min(2*pause, longestSamplePause) {
		select {
		case <-due:
		case <-ctx.Done():
			return
		}
		switch sample, isKnown := record.Sample(); {
		case !isKnown:
			t.measured.Store(nil)
		case sample.At.Sub(last.At) >= firstSamplePause:
			cores := max(sample.CPUTime-last.CPUTime, 0).Seconds() / sample.At.Sub(last.At).Seconds()
			t.measured.Store(&schema.Amount{schema.CPU: schema.Quantity(cores * float64(schema.Whole)), schema.Memory: sample.Memory})
			last = sample
			sum.PeakMemory = max(sum.PeakMemory, sample.Memory)
		}
		// Devices are read no more often than this, so an earlier reading may be of the task before.
		if room != nil && time.Since(record.StartedAt) > longestSamplePause {
			_, readings := a.inventory.Usage()
			sum.addGPUs(room, readings)
			a.watchIdleness(t, room)
		}
		t.keepTally(sum)
		due = time.After(pause)
	}
}
