package simulate

import (
	"fmt"
	"strings"
	"testing"
)

func TestJobsWaitForEachOther(t *testing.T) {
	options := load(t, "cluster {}", oneNode, `name,submit,duration,queue,depends_on,after_any,after_failure,begin,time_limit
merge,0,10,,shard,,,,
shard,5,100,,,,,20,
alert,5,10,,,,shard,,
refused,200,10,nowhere,,,,,
orphan,0,10,,refused,,,,
late,300,10,,merge,refused,,,
slow,400,100,,,,,,50s
report,400,10,,slow,,,,
alarm,400,10,,,,slow,,
`)
	var got []string
	options.Event = func(event Event) error {
		if event.Kind == Start || event.Kind == Cancel {
			got = append(got, fmt.Sprint(event.Time, " ", event.Kind, " ", event.Job))
		}
		return nil
	}
	runChecked(t, options, 1)
	if want := "25 start shard, 125 start merge, 125 cancel alert, 200 cancel orphan, 300 start late, 400 start slow, 450 start alarm, 450 cancel report"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestAWorkloadWithACycleOrAnUnknownNameIsRefused(t *testing.T) {
	for rows, want := range map[string]string{"a,0,1,b\nb,0,1,a\n": "wait for each other", "a,0,1,a\n": "no other job of that name"} {
		_, err := Run(t.Context(), load(t, "cluster {}", oneNode, "name,submit,duration,depends_on\n"+rows))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
