package simulate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	oneNode   = "name,cpu,memory,gpu\nn1,8,8GiB,2\n"
	oneQueue  = "cluster {}"
	twoQueues = `
		queue "owner" { guarantee = { gpu = 2 } }
		queue "guest" {}
	`
)

// Each scenario runs on oneNode. Its events leave out the submits.
var scenarios = map[string]struct {
	configuration, workload, events string
	jobs                            JobCounts
}{
	"tasks end, jobs arrive, the scheduler runs, jobs expire": {
		oneQueue, "name,submit,duration,gpu,max_wait\nnow,10,5,2,0\nlate,10,5,2,0\nfirst,0,10,2,\npatient,12,1,2,3",
		"0 start first, 10 finish first, 10 start now, 10 expire late, 15 finish now, 15 start patient, 16 finish patient",
		JobCounts{Submitted: 4, Finished: 3, Expired: 1},
	},
	"names, users and tags are free text": {
		`queue "q" { user_limit = { gpu = 1 } }`, "name,duration,gpu,user,tags\nrésumé run 2,5,1,Ann Lee,exp/1\n42,5,1,Ann Lee,\n../x:y,5,1,CORP/bob,",
		"0 start résumé run 2, 0 start ../x:y, 5 finish résumé run 2, 5 finish ../x:y, 5 start 42, 10 finish 42",
		JobCounts{Submitted: 3, Finished: 3},
	},
	"a task that takes no time frees its room before jobs expire": {
		oneQueue, "name,duration,gpu,max_wait\ninstant,0,2,\nimpatient,5,2,0",
		"0 start instant, 0 finish instant, 0 start impatient, 5 finish impatient",
		JobCounts{Submitted: 2, Finished: 2},
	},
	"an evicted task uses its grace and starts over": {
		twoQueues, "name,submit,duration,gpu,queue\ng,0,100,2,guest\no,10,5,2,owner",
		"0 start g, 40 evict g, 40 start o, 45 finish o, 45 start g, 145 finish g",
		JobCounts{Submitted: 2, Finished: 2},
	},
	"a task that ends within its grace has finished": {
		twoQueues, "name,submit,duration,gpu,queue\ng,0,40,2,guest\no,10,5,2,owner",
		"0 start g, 40 finish g, 40 start o, 45 finish o",
		JobCounts{Submitted: 2, Finished: 2},
	},
	"a gang is evicted whole, with no grace": {
		twoQueues + "cluster {\n preemption { grace = \"0s\" }\n}", "name,submit,duration,gpu,queue,replicas\ng,0,20,1,guest,2\no,10,0,1,owner,",
		"0 start g, 0 start g, 10 evict g, 10 evict g, 10 start o, 10 finish o, 10 start g, 10 start g, 30 finish g, 30 finish g",
		JobCounts{Submitted: 2, Finished: 2},
	},
	"a time limit frees the room before jobs arrive": {
		oneQueue, "name,submit,duration,gpu,time_limit,max_wait\nlong,0,11,2,10,\nexact,10,10,2,10,0\nendless,20,,2,10,0",
		"0 start long, 10 finish long, 10 start exact, 20 finish exact, 20 start endless, 30 finish endless",
		JobCounts{Submitted: 3, Finished: 3, TimedOut: 2},
	},
	"a task that its time limit requeues keeps its work, and lets another go first": {
		oneQueue, "name,duration,gpu,time_limit,on_time_limit\nlong,25,2,10,requeue\nnext,5,2,,",
		"0 start long, 10 finish long, 10 start next, 15 finish next, 15 start long, 25 finish long, 26 start long, 31 finish long",
		JobCounts{Submitted: 2, Finished: 2},
	},
	"services arrive first, and keep no run going": {
		`job "web" {
			command   = ["web"]
			restart   = "always"
			resources = { gpu = 2 }
		}
		job "brief" {
			command    = ["web"]
			restart    = "always"
			time_limit = "1m"
		}`, "name,gpu\nblocked,1",
		"0 start brief, 0 start web, 60 finish brief",
		JobCounts{Submitted: 3, Finished: 1, TimedOut: 1, Running: 1, Pending: 1},
	},
	"a job may fail on eviction": {
		twoQueues + `job "frail" {
			command   = ["x"]
			queue     = queue.guest
			on_evict  = "fail"
			resources = { gpu = 2 }
		}`, "name,submit,gpu,queue\no,1,1,owner",
		"0 start frail, 31 evict frail, 31 start o",
		JobCounts{Submitted: 2, Finished: 1, Failed: 1, Running: 1},
	},
	"each task may have a duration of its own": {
		oneQueue, "name,duration,task_durations,replicas,gang,gpu,max_parallel\na,10,1 2,3,false,1,1\nb,1,never,,,,",
		"0 start a, 0 start b, 1 finish a, 1 start a, 3 finish a, 3 start a, 13 finish a",
		JobCounts{Submitted: 2, Finished: 1, Running: 1},
	},
	"a job is cancelled as it waits or runs, but not once it has ended": {
		oneQueue, "name,submit,duration,gpu,cancel_after\nruns,0,,2,10\nwaits,1,,2,4\nends,2,5,2,13\nearly,20,1,2,1h",
		"0 start runs, 5 cancel waits, 10 cancel runs, 10 finish runs, 10 start ends, 15 finish ends, 20 start early, 21 finish early",
		JobCounts{Submitted: 4, Finished: 4, Cancelled: 2},
	},
	"a workload times declared jobs, and the configuration says what they ask for": {
		`job "batch" { command = ["x"] }
		job "web" {
			command = ["web"]
			restart = "always"
		}`, "name,submit,duration,declared,gpu,priority\nbatch,1,2,former,2,9\nbatch,2,5,current,2,\nweb,4,1,current,,\ngone,5,1,current,,",
		"1 start batch, 2 start batch, 3 finish batch, 4 start web, 5 reject gone, 7 finish batch",
		JobCounts{Submitted: 4, Finished: 2, Running: 1, Rejected: 1},
	},
	"a moved block takes the jobs of a queue that is gone": {
		twoQueues + "moved {\n from = queue.old\n to = queue.owner\n}", "name,submit,duration,gpu,queue,grace,on_evict\ng,0,100,2,guest,5,fail\no,10,5,2,old,,",
		"0 start g, 15 evict g, 15 start o, 20 finish o",
		JobCounts{Submitted: 2, Finished: 2, Failed: 1},
	},
	"what a server refuses is rejected": {
		"queue \"shut\" { state = \"closed\" }\nqueue \"q\" {}", "name,queue,priority\na,shut,\nb,q,1\nc,nowhere,\n,q,",
		"0 reject a, 0 reject b, 0 reject c, 0 start 4",
		JobCounts{Submitted: 4, Rejected: 3, Running: 1},
	},
}

func TestScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			options := load(t, scenario.configuration, oneNode, scenario.workload)
			var events []string
			var last float64
			options.Event = func(event Event) error {
				if last = event.Time; event.Kind != Submit {
					events = append(events, fmt.Sprint(event.Time, " ", event.Kind, " ", event.Job))
				}
				return nil
			}
			report := runChecked(t, options, 1)
			if got := strings.Join(events, ", "); got != scenario.events {
				t.Errorf("got  %s\nwant %s", got, scenario.events)
			}
			if report.Jobs != scenario.jobs || report.EndTime != last {
				t.Errorf("got %+v at %v, want %+v at %v", report.Jobs, report.EndTime, scenario.jobs, last)
			}
		})
	}
}

func TestReportUntil(t *testing.T) {
	options := load(t, twoQueues, oneNode, "name,submit,duration,gpu,queue\ng,0,2h,2,guest\no,1770,,1,owner\nx,1h,,,none\nx,1h,,,none\nlater,2h,,,guest")
	options.Until = new(schema.Duration(time.Hour))
	got := must(Run(t.Context(), options))(t)
	want := &Report{
		FormatVersion: "1.0", EndTime: 3600, Jobs: JobCounts{Submitted: 4, Running: 1, Pending: 1, Rejected: 2}, WaitP95: 30, Evictions: 1,
		GPUCapacity: 2, GPUAllocation: 0.5, GPUAllocationMean: 0.75, UnusedNodes: []UnusedNode{},
		Queues: []Queue{
			{Name: "guest", Jobs: 1, Started: 1, Evictions: 1, GPUHours: 1, GPUHoursLost: 1},
			{Name: "owner", Jobs: 1, Started: 1, WaitP50: 30, WaitP95: 30, WaitMax: 30, GPUHours: 0.5},
		},
		Pending:    []Pending{{Job: "g", ID: 1, Queue: "guest", Reason: schema.ReasonResources, Message: "gpu"}},
		Rejections: []Rejection{{Jobs: 2, FirstJob: "x", Message: "none", Queues: map[schema.QueueName]int{"none": 2}}},
	}
	mention := cmp.Comparer(func(a, b string) bool {
		return a != "" && b != "" && (strings.Contains(a, b) || strings.Contains(b, a))
	})
	if diff := cmp.Diff(want, got, cmp.FilterPath(func(path cmp.Path) bool { return path.Last().String() == ".Message" }, mention)); diff != "" {
		t.Error(diff)
	}
}

func TestCapacityLeavesOutNodesThatTakeNoWork(t *testing.T) {
	options := load(t, `
		node "drained" { drain = true }
		node_pool "a" { match = node.name == "torn" }
		node_pool "b" { match = node.name == "torn" }
	`, oneNode+"drained,8,8GiB,2\ntorn,8,8GiB,2", "name,gpu\na,0.5")
	report := must(Run(t.Context(), options))(t)
	if report.GPUAllocation != 0.25 || report.GPUAllocationMean != 0.25 || len(report.UnusedNodes) != 1 || report.UnusedNodes[0].Node != "torn" {
		t.Errorf("%+v", report)
	}
}

func TestARunMayOutlastADuration(t *testing.T) {
	report := must(Run(t.Context(), load(t, oneQueue, oneNode, "name,duration,gpu\n"+strings.Repeat("a,36500d,2\n", 4))))(t)
	if century := 36500.0 * 86400; report.EndTime != 4*century || report.Queues[0].WaitP50 != century {
		t.Errorf("%+v", report)
	}
}

func TestARunEndsEarly(t *testing.T) {
	options := load(t, oneQueue, oneNode, "name,submit\na,0\nb,1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var progress []float64
	options.Progress = func(done float64) { progress = append(progress, done); cancel() }
	if _, err := Run(ctx, options); !errors.Is(err, context.Canceled) || !cmp.Equal(progress, []float64{0.25}) {
		t.Errorf("after a cancellation: %v, %v", err, progress)
	}
	full, calls := errors.New("the disk is full"), 0
	options.Event = func(Event) error { calls++; return full }
	if _, err := Run(t.Context(), options); !errors.Is(err, full) || calls != 1 {
		t.Errorf("after a failure: %v, %d calls", err, calls)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		"two nodes":      func(o *Options) { o.Nodes = append(o.Nodes, o.Nodes[0]) },
		"not a name":     func(o *Options) { o.Nodes[0].Name = "a b" },
		"packing":        func(o *Options) { o.Spec.Cluster.Packing = "tight" },
		"negative time":  func(o *Options) { o.Jobs[0].Submit = -1 },
		"two current":    func(o *Options) { o.Jobs[0].Declared = true; o.Jobs = append(o.Jobs, o.Jobs[0]) },
		"restart policy": func(o *Options) { o.Jobs[0].Spec.Restart = schema.RestartAlways },
	} {
		options := load(t, oneQueue, oneNode, "name\na")
		spoil(&options)
		if _, err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
