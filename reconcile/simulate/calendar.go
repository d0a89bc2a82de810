package simulate

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// leastPatience holds a whole period of an allowance, wherever that starts.
const leastPatience = 64 * 24 * time.Hour

// calendar dates a run, and ends one in which nothing but the calendar goes on. Periods recur for ever,
// and a window may be years away, so the scheduler's timers alone cannot say that a run is over.
type calendar struct {
	// origin is time 0.
	origin time.Time
	// windows are those that the run may reach, by their start.
	windows []schema.Window
	// patience is how long the run waits for progress. It is 0 if the configuration has no use for a calendar.
	patience time.Duration
	// lastProgress is the time of the last event that was neither a start nor an eviction.
	lastProgress time.Time
}

// newCalendar also returns the configuration to run under. That of a run with no date has no windows.
func newCalendar(spec *schema.Spec, start time.Time, arrivals []*Job) (calendar, *schema.Spec) {
	c := calendar{origin: start.Truncate(time.Second).UTC()}
	if start.IsZero() {
		zone, _ := spec.Cluster.TimeZone.Location()                         // The spec is valid.
		c.origin = time.Date(2001, time.January, 1, 0, 0, 0, 0, zone).UTC() // A day, a week and a month begin.
		undated := *spec
		undated.Maintenance, undated.Reservations = nil, nil
		spec = &undated
	}
	c.windows = slices.SortedFunc(maps.Values(windowsOf(spec)), func(a, b schema.Window) int { return a.Start.Time().Compare(b.Start.Time()) })
	hasAllowance := slices.ContainsFunc(slices.Collect(maps.Values(spec.Queues)), func(queue schema.Queue) bool { return queue.Allowance != nil })
	if hasAllowance || len(c.windows) > 0 || spec.Cluster.FairShare != nil {
		c.patience = leastPatience + longestTime(spec, start, arrivals)
	}
	c.lastProgress = c.origin
	return c, spec
}

func windowsOf(spec *schema.Spec) map[schema.Address]schema.Window {
	windows := map[schema.Address]schema.Window{}
	for name, window := range spec.Maintenance {
		windows[schema.Address{Type: schema.MaintenanceBlock, Name: string(name)}] = window
	}
	for name, booking := range spec.Reservations {
		windows[schema.Address{Type: schema.ReservationBlock, Name: string(name)}] = booking.Window
	}
	return windows
}

// longestTime returns the longest that any one job runs, or waits for a timer of its own.
func longestTime(spec *schema.Spec, start time.Time, arrivals []*Job) time.Duration {
	var longest schema.Duration
	consider := func(times ...*schema.Duration) {
		for _, each := range times {
			if each != nil {
				longest = max(longest, *each)
			}
		}
	}
	consider(&spec.Cluster.Preemption.MinRuntime)
	for _, queue := range spec.Queues {
		consider(queue.MinRuntime, &queue.DefaultTimeLimit, &queue.MaxTimeLimit)
	}
	for _, job := range spec.Jobs {
		consider(&job.TimeLimit, job.MaxWait)
		if !start.IsZero() {
			consider(new(schema.Duration(job.Begin.Time().Sub(start))))
		}
	}
	for _, job := range arrivals {
		consider(job.Duration, job.BeginAfter, &job.Spec.TimeLimit, job.Spec.MaxWait)
		consider(job.TaskDurations...)
	}
	return time.Duration(longest)
}

// horizon returns up to when the run waits for progress. It sits out each window that begins by then.
func (c *calendar) horizon() time.Time {
	horizon := c.lastProgress.Add(c.patience)
	for _, window := range c.windows {
		if after := window.End.Time().Add(c.patience); !window.Start.IsAfter(horizon) && after.After(horizon) {
			horizon = after
		}
	}
	return horizon
}

// isOver reports whether a run with no Until ends before its next instant.
func (s *simulation) isOver(next time.Time) bool {
	expectsInput := len(s.arrivals) > 0 || s.cancellations.Len() > 0
	return s.patience > 0 && !expectsInput && next.Sub(s.lastProgress) > s.patience && next.After(s.horizon())
}

// missedWindows returns the addresses of the windows that lie wholly outside a run, in order.
func (s *simulation) missedWindows(end time.Time) (missed []string) {
	for address, window := range windowsOf(s.Spec) {
		if s.Start.IsZero() || window.Start.IsAfter(end) || !window.End.IsAfter(s.origin) {
			missed = append(missed, address.String())
		}
	}
	slices.Sort(missed)
	return missed
}
