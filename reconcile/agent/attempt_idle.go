//go:build linux

package agent

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// freshFor is how long a reading of a GPU counts. After a longer gap, nothing is known of the time between.
const freshFor = 20 * time.Second

// idleWatch times how long an attempt's GPUs have been idle. It is in memory only, so whatever
// interrupts the readings starts the time over, a restart of the agent too. It is safe for concurrent use.
type idleWatch struct {
	mutex sync.Mutex
	rule  schema.IdleRule
	// ruleSetAt is when the rule last changed. Earlier readings do not count.
	ruleSetAt time.Time
	// first and last are the times of an unbroken run of readings below the rule's bound, or zero.
	first, last time.Time
	// frozen is how long the attempt had been frozen in all at the last reading.
	frozen   schema.Duration
	hasEnded bool
}

// gpuReading is how busy the busiest of an attempt's GPUs is.
type gpuReading struct {
	utilization float64
	at          time.Time
	isKnown     bool
	frozen      schema.Duration
}

func (w *idleWatch) setRule(now time.Time, rule schema.IdleRule) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if rule != w.rule {
		w.rule, w.ruleSetAt = rule, now
		w.first, w.last = time.Time{}, time.Time{}
	}
}

// end follows the end of the attempt's processes. Its GPUs are idle during its epilog, by no fault of its own.
func (w *idleWatch) end() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.hasEnded = true
}

func (w *idleWatch) observe(reading gpuReading) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	isBelow := reading.isKnown && reading.utilization < float64(w.rule.Below)/float64(schema.Everything)
	switch {
	case !isBelow || reading.frozen != w.frozen || reading.at.Before(w.ruleSetAt):
		w.first, w.last = time.Time{}, time.Time{}
	case reading.at.Sub(w.last) > freshFor:
		w.first, w.last = reading.at, reading.at
	default:
		w.last = reading.at
	}
	w.frozen = reading.frozen
}

// met returns the rule if the attempt meets it now, and else zero.
func (w *idleWatch) met(now time.Time) schema.IdleRule {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.hasEnded || now.Sub(w.last) > freshFor || w.last.Sub(w.first) < time.Duration(w.rule.After) {
		return schema.IdleRule{}
	}
	return w.rule
}

// watchIdleness takes one more reading of a running attempt's GPUs. Nothing measures how busy a MIG instance is.
func (a *agent) watchIdleness(t *attempt, room *schema.Allocation) {
	if len(room.GPUs) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(room.Devices)), schema.Resource.IsMIG) {
		return
	}
	reading := gpuReading{frozen: t.lease.frozenTime()}
	reading.utilization, reading.at, reading.isKnown = a.inventory.Busiest(room.GPUs)
	t.idle.observe(reading)
	a.news.raise() // Only a report that differs is sent.
}
