//go:build linux

package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/schema"
)

func readTrace(t *testing.T, name string) string {
	text, err := os.ReadFile("../../../../shared/data/traces/" + name)
	if err != nil {
		t.Skipf("needs the public traces beside the checkout: %v", err)
	}
	return string(text)
}

func alibabaFleet(t *testing.T) string {
	rows, err := csv.NewReader(strings.NewReader(readTrace(t, "openb_node_list_gpu_node.csv"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var fleet strings.Builder
	fleet.WriteString("name,cpu,memory,gpu,gpu_model\n")
	for _, row := range rows[1:] {
		fmt.Fprintf(&fleet, "%s,%s,%sMiB,%s,%s\n", row[0], strings.TrimSuffix(row[1], "000"), row[2], row[3], row[4])
	}
	return fleet.String()
}

func TestAlibabaTraceIsPlacedAndSurvivesAKill(t *testing.T) {
	const nodes, gpus, jobs = 1213, 6212, 8152
	c := newCluster(t)
	c.write("fleet.csv", alibabaFleet(t))
	c.write("pods.csv", readTrace(t, "openb_pod_list_gpuspec33.csv"))
	if err := os.CopyFS(c.folder, os.DirFS("testdata/alibaba")); err != nil {
		t.Fatal(err)
	}
	server := c.startServer("--simulated-nodes", "fleet.csv")
	c.run("apply", "--auto-approve")
	before, status := query[[]api.Job](c, "jobs"), query[api.Status](c, "status")
	server.kill()

	t.Logf("%d jobs run on %s; %d wait", status.Jobs[schema.JobRunning], status.Allocated, status.Jobs[schema.JobPending])
	if len(before) != jobs || status.SimulatedNodes != nodes || status.Capacity[schema.GPU] != gpus*schema.Whole {
		t.Fatalf("got %d jobs, %d nodes and a capacity of %s", len(before), status.SimulatedNodes, status.Capacity)
	}
	for _, job := range before {
		if (job.State == schema.JobPending) != (job.Reason != "") {
			t.Fatalf("job %s is %s with the reason %q", job.Name, job.State, job.Reason)
		}
	}
	stored := c.stored()
	if err := invariant.Check(stored, invariant.Everything()); err != nil || len(stored.Jobs) != jobs {
		t.Fatalf("the store has %d jobs: %v", len(stored.Jobs), err)
	}

	c.startServer("--simulated-nodes", "fleet.csv")
	for index, job := range query[[]api.Job](c, "jobs") {
		if !reflect.DeepEqual(job.Tasks, before[index].Tasks) {
			t.Fatalf("job %s had %+v, and after the restart has %+v", job.Name, before[index].Tasks, job.Tasks)
		}
	}
	c.run("plan", "--detailed-exitcode")
}
