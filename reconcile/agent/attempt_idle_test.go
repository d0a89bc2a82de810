//go:build linux

package agent

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

func TestOnlyAnUnbrokenRunOfFreshReadingsIsIdle(t *testing.T) {
	rule := schema.IdleRule{Below: schema.Everything / 10, After: schema.Duration(time.Minute), Action: schema.EvictIdle}
	other := rule
	other.Action = schema.FlagIdle
	var watch *idleWatch
	var now time.Time
	var frozen schema.Duration
	read := func(utilization float64, isKnown bool) {
		now = now.Add(5 * time.Second)
		watch.observe(gpuReading{utilization: utilization, at: now, isKnown: isKnown, frozen: frozen})
	}
	idleFor := func(duration time.Duration) {
		for range duration / (5 * time.Second) {
			read(0.09, true)
		}
	}
	for name, interrupt := range map[string]func(){
		"a busy reading":    func() { read(0.1, true) },
		"a missing reading": func() { read(0, false) },
		"a gap":             func() { now = now.Add(freshFor + time.Second) },
		"a freeze": func() {
			frozen++
			read(0, true)
		},
		"another rule": func() {
			watch.setRule(now, other)
			watch.setRule(now, rule)
		},
	} {
		watch, now, frozen = new(idleWatch), time.Now(), 0
		watch.setRule(now, rule)
		idleFor(65 * time.Second)
		if watch.met(now) != rule {
			t.Fatal("it is not idle after a minute")
		}
		interrupt()
		if watch.met(now) == rule {
			t.Errorf("it is still idle after %s", name)
		}
		idleFor(time.Minute)
		if watch.met(now) == rule {
			t.Errorf("the time before %s counts", name)
		}
		idleFor(5 * time.Second)
		if watch.met(now) != rule {
			t.Errorf("it is not idle a minute after %s", name)
		}
	}
	watch.end()
	if watch.met(now) == rule {
		t.Error("it is idle during its epilog")
	}
}
