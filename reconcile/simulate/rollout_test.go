package simulate

import (
	"fmt"
	"strings"
	"testing"
)

func TestAServiceRollsOverItsFormerRun(t *testing.T) {
	const workload = "name,declared,submit,duration,replicas,gang,gpu,cancel_after\nweb,former,0,,3,false,1,1h\nweb,current,100,,,,,\n"
	for block, want := range map[string]string{
		`ready { command = ["test"] }`:    "0 0 0 100 100 100",
		"":                                "0 0 0 100 130 160",
		`rollout { max_unavailable = 2 }`: "0 0 0 100 100 130",
	} {
		options := load(t, `job "web" {
			command   = ["serve"]
			restart   = "always"
			replicas  = 3
			gang      = false
			resources = { gpu = 1 }
			`+block+"\n}", "name,cpu,memory,gpu\nn1,8,64GiB,3\n", workload)
		var starts []string
		options.Event = func(event Event) error {
			if event.Kind == Start {
				starts = append(starts, fmt.Sprint(event.Time))
			}
			return nil
		}
		runChecked(t, options, 1)
		if got := strings.Join(starts, " "); got != want {
			t.Errorf("with %q, tasks start at %s, want %s", block, got, want)
		}
	}
}
