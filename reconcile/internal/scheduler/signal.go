package scheduler

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// keptSignals is how many of the signals that were sent to an attempt stay on record for its node.
const keptSignals = 32

// Signal records a signal for an attempt that still holds room. That sways no decision.
func (s *Scheduler) Signal(now time.Time, id schema.AttemptID, signal schema.Signal, onlyExec bool) {
	a := s.cluster.Attempt(id)
	if a == nil {
		return
	}
	record := &s.cluster.EditTask(a.Job, a.Index).Attempt
	earlier := record.Signals[max(len(record.Signals)+1-keptSignals, 0):]
	if last := len(earlier) - 1; last >= 0 && !now.After(earlier[last].At) {
		now = earlier[last].At.Add(time.Nanosecond)
	}
	record.Signals = append(slices.Clip(earlier), schema.SentSignal{Signal: signal, At: now, OnlyExec: onlyExec})
}
