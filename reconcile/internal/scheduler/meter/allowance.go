package meter

import (
	"math"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Budget is an allowance in a time zone.
type Budget struct {
	*schema.Allowance
	Zone *time.Location
}

// Balance is an allowance at one moment.
type Balance struct {
	// GPUHours is what each period has, and Left what remains of this one's.
	GPUHours, Left float64
	Period         schema.Period
	Then           schema.WhenSpent
	IsSpent        bool
	// RenewsAt is the end of the period. RunsOutAt is when nothing is left at the present rate. It is
	// zero if that is not in this period, or has come already.
	RenewsAt, RunsOutAt time.Time
	// ChangesAt is when IsSpent may next change at the present rate, or zero for never.
	ChangesAt time.Time
}

// perGPUHour is a GPU-hour in the unit of a meter's level.
const perGPUHour = float64(schema.Whole) * 3600

// longestPeriod allows for the end of summer time.
var longestPeriod = map[schema.Period]time.Duration{schema.Day: 26 * time.Hour, schema.Week: 170 * time.Hour, schema.Month: 746 * time.Hour}

// counted returns what a meter had counted in the period that holds a moment, and when that was.
func (b Budget) counted(m schema.Meter, at time.Time) (level float64, asOf, periodEnd time.Time) {
	start, end := b.Period.Around(at, b.Zone)
	if m.Since.Before(start) {
		return 0, start, end
	}
	return m.Level[schema.GPU], m.Since, end
}

// Balance reads a meter.
func (b Budget) Balance(m schema.Meter, now time.Time) Balance {
	now = latest(now, m.Since)
	level, asOf, end := b.counted(m, now)
	rate, left := float64(m.Rate[schema.GPU]), b.GPUHours*perGPUHour-level
	balance := Balance{GPUHours: b.GPUHours, Period: b.Period, Then: b.Then, RenewsAt: end, IsSpent: left <= 0}
	if left > 0 && left < rate*end.Sub(asOf).Seconds() {
		balance.RunsOutAt = asOf.Add(time.Duration(math.Ceil(left/rate*1000)) * time.Millisecond)
		balance.IsSpent = !balance.RunsOutAt.After(now)
	}
	if balance.IsSpent {
		balance.RunsOutAt = time.Time{}
	} else {
		balance.Left = max(left-rate*now.Sub(asOf).Seconds(), 0) / perGPUHour
	}
	balance.ChangesAt = balance.RunsOutAt
	if balance.ChangesAt.IsZero() && (balance.IsSpent || rate*longestPeriod[b.Period].Seconds() > b.GPUHours*perGPUHour) {
		balance.ChangesAt = end
	}
	return balance
}

// WithRate returns a meter whose queue uses so many GPUs from now on.
func (b Budget) WithRate(m schema.Meter, gpus schema.Quantity, now time.Time) schema.Meter {
	now = latest(now, m.Since)
	level, asOf, _ := b.counted(m, now)
	level += float64(m.Rate[schema.GPU]) * now.Sub(asOf).Seconds()
	next := schema.Meter{MeterKey: m.MeterKey, Since: now, Level: map[schema.Resource]float64{schema.GPU: level}}
	if gpus > 0 {
		next.Rate = schema.Amount{schema.GPU: gpus}
	}
	return next
}
