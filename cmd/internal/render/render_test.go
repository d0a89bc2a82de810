package render

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestAJobOfManyTasksKeepsToOneShortRow(t *testing.T) {
	now := time.Now()
	job := api.Job{ID: 7, Name: "big", Queue: "q", State: schema.JobRunning, Replicas: 1000,
		Resources: schema.Amount{schema.GPU: 4 * schema.Whole}, SubmittedAt: now.Add(-192*time.Minute - time.Second)}
	for index := range job.Replicas {
		job.Tasks = append(job.Tasks, api.Task{Index: index, State: schema.TaskRunning, Node: "n", GPUs: []int{0, 1, 2, 5}})
	}
	job.Tasks[0].State, job.Tasks[1].Address, job.Tasks[1].Ports = schema.TaskSucceeded, "::1", map[schema.PortName]schema.Port{"http": 2000}
	want := `ID  NAME  QUEUE  USER  STATE    AGE    TASKS     GPU   WHERE OR WHY
7   big   q      -     running  3h12m  999/1000  4000  n gpu 0-2,5 http=[::1]:2000, n gpu 0-2,5, n gpu 0-2,5, and 996 more
`
	if got := Jobs([]api.Job{job}, now); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAFinishedJobShowsHowManyTasksItHad(t *testing.T) {
	now := time.Now()
	got := Jobs([]api.Job{{ID: 7, Queue: "q", State: schema.JobSucceeded, Replicas: 2, SubmittedAt: now}}, now)
	if !strings.HasSuffix(got, "succeeded  0s   2      -\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestMemoryIsRounded(t *testing.T) {
	for bytes, want := range map[schema.Quantity]string{0: "0", 1000: "1000B", 64 << 20: "64MiB", 3<<29 + 1: "1.5GiB", 1 << 60: "1EiB"} {
		if got := quantity(schema.Memory, bytes); got != want {
			t.Errorf("%d bytes = %q, want %q", bytes, got, want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "\x1b[2J\r\t\u009b"
	task := api.Task{State: schema.TaskRunning, Node: text, Address: text, Message: text,
		Ports: map[schema.PortName]schema.Port{text: 1}, Devices: map[schema.Resource][]schema.DeviceID{text: {text}}}
	job := api.Job{Name: text, Queue: text, User: text, Message: text, Command: []string{text}, Tasks: []api.Task{task}}
	node := api.Node{Name: text, Message: text, Address: text, Pool: text, Attributes: schema.Attributes{text: text, schema.GPUModelAttribute: text},
		Capacity: schema.Amount{text: 1}, Devices: []api.Device{{Device: schema.Device{Type: text, ID: text, Reason: text}}}}
	change := api.Change{Reason: text, Arguments: []api.ArgumentChange{{Path: text, Before: text, After: text}}}
	plan := api.Plan{Cluster: text, ResourceChanges: []api.ResourceChange{{Address: text, Change: change}}, Warnings: []api.Warning{{Address: text, Message: text}}}
	wait := &api.Wait{Limits: []api.Limit{{Queue: text, Resource: text}}, RuledOut: []api.RuledOut{{Cause: text, Example: text}},
		Reservation: schema.Hold, ReservedNodes: []schema.NodeName{text}, Estimate: api.Estimate{Message: text}}
	for _, view := range []string{
		Explanation(api.Explanation{Job: job, Wait: wait, Attempts: []api.EndedAttempt{{Node: text, Cause: text, Message: text}}}),
		Previews([]api.Preview{{Name: text, Queue: text, Message: text, Tasks: job.Tasks, Wait: wait,
			Victims: []api.Victim{{Name: text, Queue: text, User: text, Message: text, Tasks: job.Tasks}}}}),
		Job(job), Jobs([]api.Job{job}, time.Now()), Outcome(job), JobLabel(job), Node(node), Nodes([]api.Node{node}),
		Plan(plan, text, console.Palette{}), Status(api.Status{Name: text, Version: 1, AppliedBy: text, Message: text}, text),
		Queues([]api.Queue{{Name: text, Partitions: []api.PartitionShare{{Pool: text}}}}),
	} {
		if strings.ContainsAny(view, "\x1b\r\t\u009b") || !strings.Contains(view, `\x1b[2J`) {
			t.Errorf("not escaped: %q", view)
		}
	}
}
