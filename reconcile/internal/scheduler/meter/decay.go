package meter

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Decay is the half-life of past use.
type Decay time.Duration

// forgottenAfter is how many half-lives an idle meter is kept. Under a 4,000th of its level is left then.
const forgottenAfter = 12

// Tick returns the last moment at which all meters are read. Between two, the order of queues does not drift.
func (d Decay) Tick(now time.Time) time.Time {
	return now.Truncate(min(max(time.Duration(d)/200, time.Second), 5*time.Minute))
}

// IsForgotten reports whether a meter has been idle for so long that it counts as none.
func (d Decay) IsForgotten(m schema.Meter, at time.Time) bool {
	return len(m.Rate) == 0 && at.Sub(m.Since)/forgottenAfter >= time.Duration(d)
}

// Mean returns the decayed mean of a meter's use of a resource at a tick. It is rounded to a power of two,
// so that sums of means are exact, and do not depend on their order.
func (d Decay) Mean(m schema.Meter, resource schema.Resource, tick time.Time) float64 {
	switch {
	case d.IsForgotten(m, tick):
		return 0
	case tick.Before(m.Since):
		return m.Read[resource]
	}
	step := 1.0 / 1024
	if resource == schema.Memory {
		step = 1 << 20
	}
	return math.Round(d.level(m, resource, tick)/step) * step
}

func (d Decay) level(m schema.Meter, resource schema.Resource, at time.Time) float64 {
	rate, halfLives := float64(m.Rate[resource]), float64(latest(at, m.Since).Sub(m.Since))/float64(d)
	return rate + (m.Level[resource]-rate)*math.Exp2(-halfLives)
}

// WithRate returns a meter whose rate has changed now.
func (d Decay) WithRate(m schema.Meter, rate schema.Amount, now time.Time) schema.Meter {
	next := schema.Meter{MeterKey: m.MeterKey, Since: latest(now, m.Since)}
	if len(rate) > 0 {
		next.Rate = rate
	}
	if d.IsForgotten(m, d.Tick(now)) {
		return next
	}
	for _, resource := range slices.AppendSeq(m.Rate.Resources(), maps.Keys(m.Level)) {
		if next.Level == nil {
			next.Level, next.Read = map[schema.Resource]float64{}, map[schema.Resource]float64{}
		}
		next.Level[resource] = d.level(m, resource, now)
		next.Read[resource] = d.Mean(m, resource, d.Tick(now))
	}
	return next
}
