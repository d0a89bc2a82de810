package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

var errTimeLimit = errors.New("write minutes, MM:SS, HH:MM:SS, D-HH, D-HH:MM or D-HH:MM:SS")

// parseTimeLimit returns 0 for no limit. Like Slurm, it rounds up to a minute.
func parseTimeLimit(text string) (schema.Duration, error) {
	if slices.Contains([]string{"UNLIMITED", "INFINITE", "-1"}, strings.ToUpper(text)) {
		return 0, nil
	}
	days, clock, hasDays := strings.Cut(text, "-")
	if !hasDays {
		days, clock = "0", text
	}
	fields := append([]string{days}, strings.Split(clock, ":")...)
	units := []int64{86400, 3600, 60, 1}
	if !hasDays && len(fields) < len(units) {
		units = []int64{86400, 60, 1}
	}
	if len(fields) > len(units) {
		return 0, errTimeLimit
	}
	var seconds int64
	for index, field := range fields {
		number, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return 0, errTimeLimit
		}
		seconds += int64(number) * units[index]
	}
	if seconds > 100*365*86400 {
		return 0, errors.New("it is over 100 years: for no limit, write UNLIMITED")
	}
	return schema.Duration(time.Duration((seconds+59)/60) * time.Minute), nil
}

// shortSpan is as squeue writes a length of time: "5:07", "1:05:07" or "2-01:05:07".
func shortSpan(span time.Duration) string {
	switch seconds := int64(max(span, 0) / time.Second); {
	case seconds < 3600:
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	default:
		return longSpan(span)
	}
}

// longSpan is as sacct writes one: "00:05:07" or "2-01:05:07".
func longSpan(span time.Duration) string {
	seconds := int64(max(span, 0) / time.Second)
	clock := fmt.Sprintf("%02d:%02d:%02d", seconds/3600%24, seconds/60%60, seconds%60)
	if seconds < 86400 {
		return clock
	}
	return fmt.Sprintf("%d-%s", seconds/86400, clock)
}

// limitAs writes a time limit, or the word for none.
func limitAs(limit schema.Duration, write func(time.Duration) string, none string) string {
	if limit == 0 {
		return none
	}
	return write(time.Duration(limit))
}

const stampLayout = "2006-01-02T15:04:05"

// stamp writes a local time, or the word for none.
func stamp(at time.Time, none string) string {
	if at.IsZero() {
		return none
	}
	return at.Local().Format(stampLayout)
}

var errMoment = errors.New("write a time as 16:00, 2030-01-20, 2030-01-20T12:34:00, now+1hour or tomorrow")

// parseMoment reads a time in the zone of now. A time of day is today's, or with isAhead the next to come.
func parseMoment(text string, now time.Time, isAhead bool) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	year, month, day := now.Date()
	if offset, isRelative := strings.CutPrefix(text, "NOW"); isRelative {
		span, err := parseOffset(offset)
		return now.Add(span), err
	}
	if days, isDay := map[string]int{"TODAY": 0, "TOMORROW": 1}[text]; isDay {
		return time.Date(year, month, day+days, 0, 0, 0, 0, now.Location()), nil
	}
	for _, layout := range []string{stampLayout, "2006-01-02T15:04", "2006-01-02", "01/02/06-15:04:05", "01/02/06-15:04", "01/02/06", "010206"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	text = cmp.Or(map[string]string{"MIDNIGHT": "0:00", "NOON": "12:00", "FIKA": "15:00", "TEATIME": "16:00"}[text], text)
	for _, layout := range []string{"15:04:05", "15:04", "3:04PM", "3PM"} {
		if clock, err := time.Parse(layout, strings.ReplaceAll(text, " ", "")); err == nil {
			at := time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if isAhead && at.Before(now) {
				at = at.AddDate(0, 0, 1)
			}
			return at, nil
		}
	}
	return time.Time{}, errMoment
}

// parseOffset reads what follows "now", such as "+90" or "-2DAYS".
func parseOffset(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	number := strings.TrimRight(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	units := map[string]time.Duration{"": time.Second, "SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour, "WEEK": 7 * 24 * time.Hour}
	unit := units[strings.TrimSuffix(text[len(number):], "S")]
	count, err := strconv.ParseInt(number, 10, 32)
	if err != nil || unit == 0 || !strings.ContainsAny(number, "+-") || math.Abs(float64(count))*unit.Hours() > 100*365*24 {
		return 0, errMoment
	}
	return time.Duration(count) * unit, nil
}
