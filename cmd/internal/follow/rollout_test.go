package follow

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestWhatARolloutStillWaitsFor(t *testing.T) {
	running := func(index, attempt int) api.Task {
		return api.Task{Index: index, Attempt: attempt, State: schema.TaskRunning, StartedAt: time.Now()}
	}
	job := func(id schema.JobID, reason schema.ReasonCode, tasks ...api.Task) api.Job {
		return api.Job{ID: id, Reason: reason, Tasks: tasks}
	}
	stopping, starting := api.Task{Attempt: 1, State: schema.TaskStopping}, api.Task{Index: 1, Attempt: 1, State: schema.TaskStarting}
	// The plan evicts job 1, and starts one more task of the array 2. Job 3 was stopping anyway.
	impact := api.Impact{
		Evictions: []api.JobImpact{{Job: "victim", ID: new(schema.JobID(1))}},
		Starts:    []api.JobImpact{{Job: "array", ID: new(schema.JobID(2)), Tasks: 1}},
	}
	short, old := schema.ReasonResources, running(0, 1)
	before := byID([]api.Job{job(1, "", old), job(2, short, old), job(3, "", stopping), job(4, "", old)})
	for name, test := range map[string]struct {
		live []api.Job
		want string
	}{
		"the victim stops":         {[]api.Job{job(1, "", stopping), job(2, short, old)}, "victim to stop, and for array to start"},
		"an earlier stop goes on":  {[]api.Job{job(2, short, old), job(3, "", stopping)}, "array to start"},
		"the task is placed":       {[]api.Job{job(2, short, old, starting)}, "array to start"},
		"it runs, and others wait": {[]api.Job{job(1, short), job(2, short, old, running(1, 1))}, ""},
		"every job has ended":      {nil, ""},
		"only a stranger stops":    {[]api.Job{job(2, short, old), job(4, "", stopping)}, "job 2 does not start as planned"},
		"it no longer fits":        {[]api.Job{job(1, "", stopping), job(2, schema.ReasonNeverFits, old)}, "job 2 does not start as planned"},
	} {
		got, err := newRollout(impact, before, test.live).remainder()
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ",")
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestRolloutKnowsAnEvictionThatHasNotBegun(t *testing.T) {
	impact := api.Impact{Evictions: []api.JobImpact{{Job: "victim", ID: new(schema.JobID(1)), Tasks: 1}}}
	with := func(attempt int, state schema.TaskState) []api.Job {
		return []api.Job{{ID: 1, State: schema.JobRunning, Tasks: []api.Task{{Attempt: attempt, State: state}}}}
	}
	for name, test := range map[string]struct {
		now  []api.Job
		want int
	}{
		"it runs on":       {with(1, schema.TaskRunning), 1},
		"it waits again":   {with(1, schema.TaskPending), 0},
		"it runs anew":     {with(2, schema.TaskRunning), 0},
		"it ended with it": {nil, 0},
	} {
		if got := newRollout(impact, byID(with(1, schema.TaskRunning)), test.now).spared(); len(got) != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestARolloutThatAnApplyMakesRoomForIsWaitedFor(t *testing.T) {
	web := func(reason schema.ReasonCode, failure string) api.Job {
		return api.Job{ID: 2, Name: "web", Declared: true, Replicas: 2, Reason: reason, Rollout: &api.Rollout{Failure: failure}}
	}
	stopped, leaving := web(schema.ReasonResources, "task 0 has not started after 3s"), api.Job{ID: 1, Tasks: []api.Task{{State: schema.TaskStopping}}}
	plan := api.Plan{Impact: api.Impact{Starts: []api.JobImpact{{ID: &stopped.ID, Tasks: 2}}}}
	for name, test := range map[string]struct {
		live  []api.Job
		want  string
		fails bool
	}{
		"room is coming":       {[]api.Job{leaving, stopped}, "web to roll (0 of 2 ready)", false},
		"it goes on":           {[]api.Job{web(schema.ReasonReplacing, "")}, "web to roll (0 of 2 ready)", false},
		"no room has come":     {[]api.Job{stopped}, "", true},
		"it fails anew":        {[]api.Job{leaving, web(schema.ReasonReplacing, "task 0 is not ready after 3s")}, "", true},
		"a window puts it off": {[]api.Job{web(schema.ReasonMaintenance, "")}, "", false},
	} {
		got, err := servicesOf(plan, schema.NewSpec(), byID([]api.Job{stopped})).remainder(test.live, time.Now())
		if got != test.want || (err != nil) != test.fails {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}
