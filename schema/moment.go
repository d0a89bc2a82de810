package schema

import (
	"fmt"
	"strings"
	"time"
)

// Moment is a time in whole seconds since 1970, or 0 for none. As text it is in RFC 3339, in UTC.
type Moment int64

// lastMoment is the end of the year 2199.
const lastMoment Moment = 7_258_118_399

// MomentOf rounds a time up to a second.
func MomentOf(at time.Time) Moment { return Moment(at.Add(time.Second - 1).Unix()) }

// ParseMoment reads a date and a time with its zone. Without one, a file would mean another moment on each machine.
func ParseMoment(text string) (Moment, error) {
	spelt := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, spelt); err == nil {
			return MomentOf(at), MomentOf(at).Check()
		}
	}
	return 0, fmt.Errorf(`%.40q is not a date and time with a zone, such as "2030-03-31T22:00:00+02:00" or "2030-03-31T20:00:00Z"`, text)
}

// Check says why a moment cannot be a job's begin, or returns nil.
func (m Moment) Check() error {
	if m < 1 || m > lastMoment {
		return fmt.Errorf("%s is not between the years 1970 and 2199", m)
	}
	return nil
}

// Time returns the moment in UTC.
func (m Moment) Time() time.Time { return time.Unix(int64(m), 0).UTC() }

// IsAfter reports whether the moment is set, and has yet to come.
func (m Moment) IsAfter(now time.Time) bool { return m != 0 && m.Time().After(now) }

// String returns the moment as in "2030-03-31T20:00:00Z".
func (m Moment) String() string { return m.Time().Format(time.RFC3339) }

// MarshalText implements encoding.TextMarshaler.
func (m Moment) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Moment) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMoment(string(text))
	return err
}
