package simulate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	randomConfiguration = `
		cluster { reserve_after = "1m" }
		placement "apart" {
			anti_affinity { tag = "loud" }
		}
		queue "research" { guarantee = "75%" }
		queue "a" {
			parent    = queue.research
			guarantee = { gpu = 8 }
		}
		queue "b" {
			parent              = queue.research
			guarantee           = { gpu = 4 }
			max_priority        = 1
			preempt_by_priority = true
		}
		queue "c" { limit = { gpu = 12 } }
	`
	randomFleet = "name,cpu,memory,gpu,gpu_groups\nn1,16,64GiB,8,0-3 4-7\nn2,16,64GiB,4,0-3\nn3,16,64GiB,4,\n"
	randomJobs  = 150
)

func randomWorkload(seed uint64) string {
	dice := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	var workload strings.Builder
	workload.WriteString("name,submit,duration,queue,user,priority,replicas,gang,gpu,tags,placement,ports,time_limit,max_wait,cancel_after\n")
	for index := range randomJobs {
		cancelAfter := map[int]string{0: "0", 1: "50", 2: "200"}[index%20]
		fmt.Fprintf(&workload, "j%d,%d,%d,%s\n", index, 10*dice.IntN(600), 10*dice.IntN(40), strings.Join([]string{
			pick("a", "b", "c"), pick("ann", "bob"), pick("", "", "", "", "1"), pick("", "", "2", "3"), pick("true", "false"),
			pick("", "0.5", "1", "2", "4"), pick("", "", "loud"), pick("", "", "", "apart"), pick("", "", "http"),
			pick("", "200", "400"), pick("", "", "", "0", "60"), cancelAfter,
		}, ","))
	}
	return workload.String()
}

func TestRandomWorkloads(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			options := load(t, randomConfiguration, randomFleet, randomWorkload(seed))
			var events []Event
			options.Event = func(event Event) error {
				events = append(events, event)
				return nil
			}
			report, first := runChecked(t, options, 1), events
			expectEventsToAddUp(t, first, report)
			events = nil
			again := must(Run(t.Context(), options))(t)
			if diff := cmp.Diff(report, again) + cmp.Diff(first, events); diff != "" {
				t.Errorf("a second run differs: %s", diff)
			}
		})
	}
}

func expectEventsToAddUp(t *testing.T, events []Event, report *Report) {
	counts, placed := map[EventKind]int{}, map[string]bool{}
	for index, event := range events {
		if counts[event.Kind]++; index > 0 && event.Time < events[index-1].Time {
			t.Errorf("%+v is out of order", event)
		}
		if event.Task != nil {
			task := fmt.Sprint(event.ID, ".", event.Index)
			if placed[task] = !placed[task]; placed[task] != (event.Kind == Start) {
				t.Errorf("task %s has a %s out of turn at %v", task, event.Kind, event.Time)
			}
		}
	}
	jobs := report.Jobs
	if counts[Submit] != randomJobs || jobs.Finished+jobs.Pending+jobs.Rejected+jobs.Expired != randomJobs || counts[Start] != counts[Finish]+counts[Evict] ||
		counts[Reject] != jobs.Rejected || counts[Cancel] != jobs.Cancelled || counts[Expire] != jobs.Expired || counts[Evict] != report.Evictions || report.Evictions == 0 {
		t.Errorf("the events are %v, and the report has %+v and %d evictions", counts, jobs, report.Evictions)
	}
}
