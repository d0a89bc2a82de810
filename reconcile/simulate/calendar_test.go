package simulate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/schema"
)

func maintenance(name, start, end string) string {
	return fmt.Sprintf("maintenance %q {\nstart = %q\nend = %q\n}\n", name, start, end)
}

func allowance(hours int, period string) string {
	return fmt.Sprintf("allowance {\ngpu_hours = %d\nperiod = %q\n}\n", hours, period)
}

// play returns a run's starts, evictions and ends, with their times in hours.
func play(t *testing.T, configuration, workload, start string) (string, *Report) {
	t.Helper()
	options := load(t, configuration, oneNode, workload)
	if start != "" {
		options.Start = must(schema.ParseMoment(start))(t).Time()
	}
	var events []string
	options.Event = func(event Event) error {
		if event.Kind != Submit {
			events = append(events, fmt.Sprint(event.Time/time.Hour.Seconds(), " ", event.Kind, " ", event.Job))
		}
		return nil
	}
	report := must(Run(t.Context(), options))(t)
	return strings.Join(events, ", "), report
}

func TestTheCalendar(t *testing.T) {
	windows := maintenance("past", "2020-01-01T00:00Z", "2020-01-02T00:00Z") + maintenance("soon", "2030-04-03T00:00Z", "2030-04-03T04:00Z") +
		maintenance("far", "2090-01-01T00:00Z", "2090-01-02T00:00Z")
	const twoJobs = "name,duration,gpu\na,3h,2\nb,1h,2"
	for name, each := range map[string]struct {
		configuration, workload, start, events string
		missed                                 []string
	}{
		"a run with no date has no windows": {
			windows, "name,gpu\nserve,1", "", "0 start serve", []string{"maintenance.far", "maintenance.past", "maintenance.soon"},
		},
		"a run ends with its jobs": {
			windows, "name,duration,gpu\na,1h,1", "2030-04-01T00:00Z", "0 start a, 1 finish a", []string{"maintenance.far", "maintenance.past", "maintenance.soon"},
		},
		"a job that never ends meets a window that is near, and no other": {
			windows, "name,gpu\nserve,1", "2030-04-01T00:00Z", "0 start serve, 48 evict serve, 52 start serve", []string{"maintenance.far", "maintenance.past"},
		},
		"a run sits out a long window": {
			maintenance("year", "2030-01-01T00:00Z", "2031-01-01T00:00Z"), "name,duration\na,1h", "2030-01-01T00:00Z", "8760 start a, 8761 finish a", nil,
		},
		"with no date, a period starts at time 0": {
			"cluster { time_zone = \"Asia/Tokyo\" }\nqueue \"q\" {\n" + allowance(4, "week") + "}", twoJobs, "",
			"0 start a, 3 finish a, 168 start b, 169 finish b", nil,
		},
		"a period ends at midnight in the cluster's zone": {
			"cluster { time_zone = \"Asia/Tokyo\" }\nqueue \"q\" {\n" + allowance(4, "month") + "}", twoJobs, "2030-04-30T10:00Z",
			"0 start a, 3 finish a, 5 start b, 6 finish b", nil,
		},
		"periods and fair share keep no run going": {
			"cluster {\nfair_share {}\n}\nqueue \"q\" {\n" + allowance(4, "day") + "}", "name,gpu\nserve,2\nwaits,1", "", "0 start serve", nil,
		},
		"a declared job begins on its date": {
			"job \"j\" {\ncommand = [\"x\"]\nbegin = \"2031-01-01T00:00Z\"\n}\nqueue \"q\" {\n" + allowance(4, "day") + "}", "name", "2030-01-01T00:00Z", "8760 start j", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			events, report := play(t, each.configuration, each.workload, each.start)
			if events != each.events || !cmp.Equal(report.MissedWindows, each.missed) {
				t.Errorf("got  %s, missing %v\nwant %s, missing %v", events, report.MissedWindows, each.events, each.missed)
			}
		})
	}
}
