package reconcile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// parse reads the members of a spec's JSON, and makes it canonical.
func parse(t *testing.T, members string) *schema.Spec {
	t.Helper()
	spec := new(schema.Spec)
	if err := json.Unmarshal([]byte("{"+members+"}"), spec); err != nil {
		t.Fatal(err)
	}
	if problems := spec.Validate(); len(problems) > 0 {
		t.Fatal(problems)
	}
	spec.Canonicalize()
	return spec
}

// cluster has the spec applied, and a live run of each declared job, numbered by name.
func cluster(t *testing.T, members string, nodes ...schema.Node) Live {
	t.Helper()
	spec := parse(t, members)
	live := Live{Basis: api.Basis{Version: 1, Time: noon}, Now: noon, NextJob: 1000, Snapshot: schema.Snapshot{Spec: spec, Nodes: nodes}, Runs: map[schema.JobName]Run{}}
	for index, name := range slices.Sorted(maps.Keys(spec.Jobs)) {
		id := schema.JobID(index + 1)
		live.Runs[name] = Run{ID: id}
		live.Snapshot.Jobs = append(live.Snapshot.Jobs, schema.Job{ID: id, Name: name, Declared: true, Spec: new(spec.CanonicalJob(spec.Jobs[name]))})
	}
	return live
}

func gpuNode(name schema.NodeName, gpus int) schema.Node {
	node := schema.Node{Name: name, Resources: schema.Amount{schema.CPU: 64_000, schema.Memory: 1 << 40}}
	for index := range gpus {
		node.Devices = append(node.Devices, schema.Device{Type: schema.GPU, ID: schema.DeviceID(fmt.Sprint("GPU-", index)), Index: index, Healthy: true})
	}
	return node
}

func plan(t *testing.T, live Live, members string, replace ...schema.JobName) api.Plan {
	t.Helper()
	result, err := Plan(live, api.PlanRequest{Spec: parse(t, members), Replace: replace})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// outline has a line for each object and each argument. "!" marks what forces a replacement.
func outline(plan api.Plan) []string {
	var lines []string
	for _, resource := range plan.ResourceChanges {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(resource.Change.Actions, " ", resource.Address, " ", resource.Change.Reason)))
		for _, argument := range resource.Change.Arguments {
			line := fmt.Sprintf("%s: %s -> %s", argument.Path, argument.Before, argument.After)
			if argument.ForcesReplacement {
				line += " !"
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func expect[Value any](t *testing.T, got, want Value) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}
