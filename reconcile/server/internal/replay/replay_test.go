package replay

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

func at(minute int) time.Time { return time.Date(2025, 1, 1, 0, minute, 0, 0, time.UTC) }

// run is an attempt between two minutes, on a node whose clock is an hour ahead. With no kind, it goes on.
func run(from, to int, kind schema.ExitKind, cause schema.StopCause) schema.Attempt {
	attempt := schema.Attempt{Number: 1, PlacedAt: at(from), StartedAt: at(from + 60), TimeLimit: schema.Duration(50 * time.Minute)}
	if kind == schema.ExitLost {
		attempt.Exit = &schema.Exit{Kind: kind, At: at(to)}
	} else if kind != "" {
		attempt.Exit = &schema.Exit{Kind: kind, At: at(to + 60)}
	}
	if cause != "" {
		attempt.Stop = &schema.Stop{Cause: cause, At: at(to), Grace: schema.Duration(30 * time.Second)}
	}
	return attempt
}

func own(from, to int) schema.Attempt { return run(from, to, schema.ExitOwn, "") }

func stopped(from, to int, cause schema.StopCause) schema.Attempt {
	return run(from, to, schema.ExitStopped, cause)
}

func task(state schema.TaskState, restarts int, attempts ...schema.Attempt) []schema.Task {
	last := len(attempts) - 1
	return []schema.Task{{State: state, Restarts: restarts, Earlier: attempts[:last], Attempt: attempts[last]}}
}

// Each job arrives at minute 0 and, if it has a verdict, has ended at minute 90.
var histories = map[string]struct {
	verdict  schema.JobState
	tasks    []schema.Task
	unplaced int
	service  bool
	start    int
	want     string
}{
	"succeeded":                     {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 0, own(5, 15)), want: "[10m]"},
	"failed":                        {verdict: schema.JobFailed, tasks: task(schema.TaskFailed, 0, own(5, 6)), want: "[1m]"},
	"slow to start":                 {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 0, schema.Attempt{Number: 1, PlacedAt: at(1), StartedAt: at(2), Exit: &schema.Exit{Kind: schema.ExitOwn, At: at(5)}}), want: "[4m]"},
	"could not start":               {verdict: schema.JobFailed, tasks: task(schema.TaskFailed, 0, schema.Attempt{Number: 1, PlacedAt: at(1), Exit: &schema.Exit{Kind: schema.ExitOwn, At: at(2)}}), want: "[0s]"},
	"stopped for its gang":          {verdict: schema.JobFailed, tasks: task(schema.TaskCancelled, 0, stopped(0, 3, schema.StopGang)), want: "[3m]"},
	"timed out":                     {verdict: schema.JobTimedOut, tasks: task(schema.TaskTimedOut, 0, stopped(0, 50, schema.StopTimeLimit)), want: "[50m1s] estimated"},
	"evicted, and started over":     {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 0, stopped(0, 4, schema.StopEvicted), own(10, 30)), want: "[20m]"},
	"evicted, and resumed":          {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 0, stopped(0, 9, schema.StopEvicted), own(10, 11)), want: "[9m] estimated"},
	"failed by its eviction":        {verdict: schema.JobFailed, tasks: task(schema.TaskFailed, 0, stopped(0, 4, schema.StopEvicted)), want: "[4m31s] estimated"},
	"failed with its node":          {verdict: schema.JobFailed, tasks: task(schema.TaskFailed, 0, run(0, 7, schema.ExitLost, "")), want: "[7m] estimated"},
	"restarted more than is kept":   {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 4, own(0, 1), own(2, 5), own(10, 20)), want: "[18m] estimated"},
	"restarted past its time limit": {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 1, own(0, 40), own(41, 81)), want: "[50m] estimated"},
	"cancelled while it ran":        {verdict: schema.JobCancelled, tasks: task(schema.TaskCancelled, 0, stopped(80, 90, schema.StopCancelled)), want: "[10m]"},
	"cancelled before it started":   {verdict: schema.JobCancelled, unplaced: 1, want: "[] cancelled after 1h30m"},
	"cancelled after an eviction":   {verdict: schema.JobCancelled, tasks: task(schema.TaskCancelled, 0, stopped(0, 4, schema.StopEvicted)), want: "[<nil>] cancelled after 1h30m"},
	"an array, cancelled halfway":   {verdict: schema.JobCancelled, tasks: task(schema.TaskSucceeded, 0, own(0, 2)), unplaced: 1, want: "[2m] cancelled after 1h30m"},
	"a cancelled service":           {verdict: schema.JobCancelled, service: true, tasks: task(schema.TaskCancelled, 9, stopped(89, 90, schema.StopCancelled)), want: "[<nil>] cancelled after 1h30m"},
	"running":                       {tasks: task(schema.TaskRunning, 0, run(0, 0, "", "")), want: "[<nil>]"},
	"being evicted":                 {tasks: task(schema.TaskStopping, 0, run(0, 99, "", schema.StopEvicted)), want: "[<nil>]"},
	"in back-off":                   {tasks: task(schema.TaskPending, 1, own(0, 1)), want: "[<nil>]"},
	"older than the window":         {verdict: schema.JobSucceeded, tasks: task(schema.TaskSucceeded, 0, own(50, 90)), start: 60, want: "[30m]"},
	"waited into the window":        {verdict: schema.JobCancelled, unplaced: 1, start: 60, want: "[] cancelled after 30m"},
}

func TestWhatAJobNeeded(t *testing.T) {
	for name, history := range histories {
		job := &schema.Job{Spec: new(schema.NewJobSpec()), SubmittedAt: at(0), Verdict: history.verdict, Tasks: history.tasks}
		if job.Spec.Replicas = len(job.Tasks) + history.unplaced; history.service {
			job.Spec.Restart = schema.RestartAlways
		}
		if job.Verdict != "" {
			job.EndedAt = at(90)
		}
		view := Window{at(history.start), at(100)}.Job(job, false)
		got := fmt.Sprint(view.Durations)
		if view.Estimated {
			got += " estimated"
		}
		if view.CancelAfter != nil {
			got += " cancelled after " + view.CancelAfter.String()
		}
		if got != history.want || !view.SubmittedAt.Equal(at(history.start)) {
			t.Errorf("%s: got %s at %s, want %s", name, got, view.SubmittedAt, history.want)
		}
	}
}
