package schema

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Duration is a length of time that is not negative. In JSON it is a text such as "2h30m".
type Duration time.Duration

const (
	day     = 24 * time.Hour
	maxDays = 36500
)

var daysPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([0-9.]+)d([0-9.].*)?$`) })

// ParseDuration reads Go's durations, which may start with days: "90s", "2h30m", "1d12h".
func ParseDuration(text string) (Duration, error) {
	days, rest := "0", strings.TrimSpace(text)
	if parts := daysPattern().FindStringSubmatch(rest); parts != nil {
		days, rest = parts[1], "0s"+parts[2]
	}
	inDays, _, daysErr := parseDecimal(days, int64(day), int64(maxDays*day))
	inRest, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || inRest < 0 || inRest > maxDays*day-time.Duration(inDays) {
		return 0, fmt.Errorf(`%.40q is not a duration from "0s" to "%dd": write numbers with units, such as "90s", "2h30m" or "7d"`, text, maxDays)
	}
	return Duration(inDays) + Duration(inRest), nil
}

// String returns the shortest usual spelling, as in "1d12h".
func (d Duration) String() string {
	var text strings.Builder
	rest := time.Duration(d)
	for index, unit := range []time.Duration{day, time.Hour, time.Minute} {
		if rest >= unit {
			fmt.Fprintf(&text, "%d%c", rest/unit, "dhm"[index])
			rest %= unit
		}
	}
	if rest != 0 || d == 0 {
		text.WriteString(rest.String())
	}
	return text.String()
}

// After returns the moment that lies d after start.
func (d Duration) After(start time.Time) time.Time { return start.Add(time.Duration(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}
