package table

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

var (
	secondsPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\+?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?$`)
	})
	clockPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`) })
)

// duration reads seconds, a duration with units, or [days-]hours:minutes:seconds.
func (s *sheet) duration(cell string) (schema.Duration, error) {
	spelled, err := s.decimal(cell)
	if err != nil {
		return 0, err
	}
	if secondsPattern().MatchString(spelled) {
		seconds, _ := new(big.Rat).SetString(spelled)
		spelled = seconds.FloatString(9) + "s"
	} else if parts := clockPattern().FindStringSubmatch(spelled); parts != nil {
		spelled = fmt.Sprintf("0%sd%sh%sm%ss", parts[1], parts[2], parts[3], parts[4])
	}
	duration, err := schema.ParseDuration(spelled)
	if err != nil {
		return 0, fmt.Errorf(`%.40q is not a time from 0 to 100 years: write seconds, a duration such as "2h30m", or hours, minutes and seconds as "2:30:00"`, cell)
	}
	return duration, nil
}

// timeKind is a way to write a time. Two kinds in one column have no common origin.
type timeKind string

const (
	offsetTime timeKind = "seconds or a duration"
	localTime  timeKind = "a timestamp without a time zone"
	zonedTime  timeKind = "a timestamp with a time zone"
)

var (
	datePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})(?:(?:[Tt]|,? +)(.+))?$`)
	})
	zonePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$`) })
	// The layouts with seconds take a fraction too.
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"}
)

// Timestamp is a date and a time as someone wrote it, with or without a zone.
type Timestamp struct {
	at      time.Time
	hasZone bool
}

// ParseTimestamp reads a timestamp as the column submit has them.
func ParseTimestamp(text string) (Timestamp, error) {
	if text = strings.TrimSpace(text); !datePattern().MatchString(text) {
		return Timestamp{}, fmt.Errorf(notATimestamp, text)
	}
	at, kind, err := parseTimestamp(text)
	return Timestamp{at, kind == zonedTime}, err
}

// In returns the moment, taking one that names no zone to be in this one. The zero Timestamp gives the zero time.
func (t Timestamp) In(zone *time.Location) time.Time {
	if t.hasZone || t.at.IsZero() {
		return t.at
	}
	return time.Date(t.at.Year(), t.at.Month(), t.at.Day(), t.at.Hour(), t.at.Minute(), t.at.Second(), t.at.Nanosecond(), zone)
}

const notATimestamp = "%.40q is not a timestamp: write one such as 2024-03-31 14:00:00 or 2024-03-31T14:00:00+02:00"

// parseTimestamp reads a cell that matches datePattern. With no zone, it takes UTC.
func parseTimestamp(cell string) (time.Time, timeKind, error) {
	parts := datePattern().FindStringSubmatch(strings.ToUpper(cell))
	date, err := isoDate(parts[1], parts[2], parts[3])
	if err != nil {
		return time.Time{}, "", fmt.Errorf("%.40q %w: write dates as year-month-day, such as 2024-03-31 14:00:00", cell, err)
	}
	clock, zone, kind := parts[4], "+0000", localTime
	if clock == "" {
		clock = "00:00"
	} else if found := zonePattern().FindStringSubmatch(clock); found != nil {
		clock, kind = strings.TrimSuffix(clock, found[0]), zonedTime
		if strings.ContainsAny(found[1], "+-") {
			zone = (strings.ReplaceAll(found[1], ":", "") + "00")[:len(zone)]
		}
	}
	for _, layout := range clockLayouts {
		if moment, err := time.Parse("2006-1-2 "+layout+" -0700", date+" "+clock+" "+zone); err == nil {
			return moment, kind, nil
		}
	}
	return time.Time{}, "", fmt.Errorf(notATimestamp, cell)
}

// isoDate puts the three numbers of a date in the order year, month, day.
func isoDate(first, second, third string) (string, error) {
	const months = 12
	left, _ := strconv.Atoi(first)
	middle, _ := strconv.Atoi(second)
	switch {
	case len(first) == 4:
		return first + "-" + second + "-" + third, nil
	case len(third) != 4:
		return "", errors.New("has no year of four digits")
	case left > months || left == middle:
		return third + "-" + second + "-" + first, nil
	case middle > months:
		return third + "-" + first + "-" + second, nil
	}
	return "", errors.New("can be read two ways, with the day or the month first")
}

// timeline turns the cells of the column submit into times from the start.
type timeline struct {
	// kind is that of the first cell that is not empty, in the row firstLine.
	kind      timeKind
	firstLine int
	// moments has the timestamps, by the index of the row.
	moments          map[int]time.Time
	earliest, latest time.Time
}

const maxTimelineYears = 100

func (t *timeline) checkKind(kind timeKind, line int) error {
	if t.kind == "" {
		t.kind, t.firstLine = kind, line
	}
	if kind != t.kind {
		return fmt.Errorf("this is %s, and row %d has %s: write the whole column in one way", kind, t.firstLine, t.kind)
	}
	return nil
}

func (t *timeline) add(index int, moment time.Time) error {
	if t.moments == nil {
		t.moments, t.earliest, t.latest = make(map[int]time.Time), moment, moment
	}
	t.moments[index] = moment
	if moment.Before(t.earliest) {
		t.earliest = moment
	} else if moment.After(t.latest) {
		t.latest = moment
	}
	if t.latest.After(t.earliest.AddDate(maxTimelineYears, 0, 0)) {
		return fmt.Errorf("the timestamps span more than %d years, from %d to %d", maxTimelineYears, t.earliest.Year(), t.latest.Year())
	}
	return nil
}
