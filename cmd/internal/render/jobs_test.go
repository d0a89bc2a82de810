package render

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestAJobShowsWhatItNeedsOfGPUsAndItsDueEviction(t *testing.T) {
	needs := api.GPUNeeds{GPUTypes: []schema.GPUTypeName{"h100", "l4"}, GPUMemory: 20 << 30}
	waiting := api.Job{ID: 1, State: schema.JobPending, Replicas: 1, GPUNeeds: needs}
	running := waiting
	running.Tasks = []api.Task{{State: schema.TaskRunning, Node: "n1", GPUs: []int{3}, Charge: schema.Amount{schema.GPU: schema.Whole / 4}}}
	running.DueEviction = &api.DueEviction{At: time.Now(), Message: "maintenance.m has node n1"}
	const asked, placed, due = "at least 20GiB of GPU memory, of type h100 or l4", "gpu 3 (0.25 of it)", "if it still runs: maintenance.m has node n1"
	for got, wanted := range map[string][]string{
		Job(running): {asked, placed, due},
		Explanation(api.Explanation{Job: running}):                                    {asked, placed, due},
		Previews([]api.Preview{{Replicas: 1, GPUNeeds: needs, Tasks: running.Tasks}}): {asked, placed},
		Updated(running):                     {due},
		Jobs([]api.Job{waiting}, time.Now()): {" 20GiB"},
		Jobs([]api.Job{running}, time.Now()): {" 0.25 "},
	} {
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("%q is missing from:\n%s", want, got)
			}
		}
	}
}
