package schema

import (
	"fmt"
	"time"
	_ "time/tzdata" // A server's machine need not have the zones.
)

// Allowance is a queue's allowance block: the GPU time that it and the queues below may use in each period.
type Allowance struct {
	Description string    `json:"description,omitempty"`
	GPUHours    float64   `json:"gpu_hours"`
	Period      Period    `json:"period"`
	Then        WhenSpent `json:"then"`
}

// Period is a span of the calendar.
type Period string

// The periods. A week starts on Monday.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

// WhenSpent says what follows the end of an allowance.
type WhenSpent string

// The answers to an allowance that is spent.
const (
	// WaitWhenSpent starts no more tasks with GPUs.
	WaitWhenSpent WhenSpent = "wait"
	// BorrowWhenSpent takes the queue's guarantee away.
	BorrowWhenSpent WhenSpent = "borrow"
)

const maxGPUHours = 1_000_000_000

// NewAllowance returns an allowance block with every default.
func NewAllowance() Allowance { return Allowance{Period: Month, Then: WaitWhenSpent} }

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (a *Allowance) UnmarshalJSON(data []byte) error {
	type fields Allowance
	*a = NewAllowance()
	return decodeOver(data, (*fields)(a))
}

// Around returns the period that holds a moment.
func (p Period) Around(at time.Time, zone *time.Location) (start, end time.Time) {
	local := at.In(zone)
	year, month, day := local.Date()
	months, days := 0, 1
	switch p {
	case Week:
		day, days = day-(int(local.Weekday())+6)%7, 7
	case Month:
		day, months, days = 1, 1, 0
	}
	return startOfDay(year, month, day, zone), startOfDay(year, month+time.Month(months), day+days, zone)
}

// startOfDay also holds where summer time skips midnight, for which Go may give a moment of the day before.
func startOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start.UTC()
}

// TimeZone is the name of a zone in the IANA database. Empty is UTC.
type TimeZone string

// Location returns the zone, or says why there is none of that name.
func (z TimeZone) Location() (*time.Location, error) {
	zone, err := time.LoadLocation(string(z))
	if err != nil || zone == time.Local {
		return time.UTC, fmt.Errorf(`%.80q is not a time zone, such as "Europe/Berlin" or "UTC"`, z)
	}
	return zone, nil
}

func (at place) allowance(allowance *Allowance, lineage []QueueName) {
	if allowance == nil {
		return
	}
	at.in("description").text(allowance.Description)
	if inRange := allowance.GPUHours > 0 && allowance.GPUHours <= maxGPUHours; !inRange {
		at.in("gpu_hours").report("Number out of range", "An allowance needs gpu_hours, above 0 and up to %d. To start no job, pause the queue.", maxGPUHours)
	}
	oneOf(at.in("period"), allowance.Period, Day, Week, Month)
	oneOf(at.in("then"), allowance.Then, WaitWhenSpent, BorrowWhenSpent)
	if len(lineage) > 0 && allowance.Then == BorrowWhenSpent && !at.queues[lineage[0]].hasGuarantee() {
		at.in("then").report("Argument without effect", `then = "borrow" takes away the queue's guarantee, and it has none. Give it one, or write then = "wait".`)
	}
}

func (q Queue) hasGuarantee() bool {
	for _, partition := range q.Partitions {
		if !partition.Guarantee.IsZero() {
			return true
		}
	}
	return !q.Guarantee.IsZero()
}
