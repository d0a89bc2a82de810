package command

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // Not every machine has the zones.
)

func TestBegin(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// The clocks go forward in the night that follows.
	now := time.Date(2030, 3, 30, 12, 0, 0, 0, berlin)
	for text, want := range map[string]string{
		"+2h":                    "2030-03-30T13:00:00Z",
		"now+1d":                 "2030-03-31T11:00:00Z",
		"22:00":                  "2030-03-30T21:00:00Z",
		"9:00":                   "2030-03-31T07:00:00Z",
		"2030-04-01":             "2030-03-31T22:00:00Z",
		" 2030-04-01T08:00:30 ":  "2030-04-01T06:00:30Z",
		"2030-10-27T02:30+01:00": "2030-10-27T01:30:00Z",
		"02:30":                  "twice or not at all",
		"2030-10-27 02:30":       "twice or not at all",
		"3030-01-01":             "not between the years",
		"04/01/2030":             "is not a time",
		"":                       "is not a time",
	} {
		begin, err := parseBegin(text, now)
		got := begin.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
