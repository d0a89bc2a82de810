package render

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	reader "github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var awkwardTexts = []string{
	"plain", "=1+1", "+x", "-x", "@x", "'x", "''", "'", " =x", "x ", "\t=x", "a\nb", "a\r", "a,b", "a;b", `"`, "\x1b[2J", "\u202e", "e\u0301", "${x}",
	"Total", "sum", "007", "1,024", "Rack", "two words", "cpu", "gpu", "gpus", "memory", "gpu_groups", "gpu_ids", "more_attributes",
	"nec.com/ve", "acme.com/FPGA", "acme/x", "",
}

// expectInert holds that neither a spreadsheet nor a terminal would act on any cell.
func expectInert(t *testing.T, content string) {
	rows, err := csv.NewReader(strings.NewReader(content)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, cell := range slices.Concat(rows...) {
		_, notNumber := strconv.Atoi(cell)
		if console.Safe(cell) != cell || notNumber != nil && strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
			t.Errorf("the cell %q is not inert", cell)
		}
	}
}

func seconds(count float64) *schema.Duration {
	return new(schema.Duration(count * float64(time.Second)))
}

// awkwardJob has the text wherever a server would take it.
func awkwardJob(text string) (schema.JobName, schema.JobSpec) {
	name, spec := "job", schema.NewJobSpec()
	if schema.CheckName(text) == nil {
		name = text
	}
	spec.Queue, spec.Pool, spec.Tags, spec.Placements = schema.QueueName(name), schema.PoolName(name), []schema.Tag{schema.Tag(name), "x"}, []schema.PlacementName{schema.PlacementName(name)}
	spec.Ports = map[schema.PortName]schema.PortRequest{schema.PortName(name): {Count: 1}, "fixed-port": {Number: 8000, Count: 3}}
	spec.Priority, spec.Replicas, spec.Gang, spec.MaxParallel, spec.GPUIndexes, spec.GPULink = -3, 4, false, 2, []int{0, 3}, schema.SameNUMA
	spec.TimeLimit, spec.MaxWait, spec.Grace, spec.OnEvict = *seconds(90_000.001), seconds(0), seconds(1.5), schema.FailOnEvict
	spec.Resources = schema.Amount{schema.CPU: 1125, schema.Memory: 1<<30 + 1, schema.GPU: 2000}
	if schema.CheckDeviceType(schema.Resource(text)) == nil {
		spec.Resources[schema.Resource(text)] = 2
	}
	if schema.CheckUserName(schema.UserName(text)) == nil {
		spec.User = schema.UserName(text)
	}
	condition := &schema.Condition{Operator: schema.Equal, Attribute: "rack", Operands: []schema.Operand{{Kind: schema.TextOperand, Text: text}}}
	if condition.Validate() == nil {
		spec.Constraints = []schema.Placement{{Require: condition}, {Prefer: condition, Same: "rack", Affinity: []schema.Neighbours{{Scope: "node", Among: "all"}}}}
	}
	return schema.JobName(name), spec
}

func FuzzWorkloadRoundTrip(f *testing.F) {
	for _, text := range awkwardTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, spec := awkwardJob(text)
		start, durations := time.Now(), []*schema.Duration{seconds(1.25), nil, seconds(90_000)}
		content, warnings := WorkloadCSV(api.Workload{Jobs: []api.WorkloadJob{
			{ID: 7, Spec: schema.NewJobSpec(), SubmittedAt: start, Durations: durations[:1]},
			{ID: 8, Name: name, Spec: spec, SubmittedAt: start.Add(time.Hour), Durations: durations, CancelAfter: seconds(5), Declared: true, Former: true},
		}})
		expectInert(t, content)
		got, more, err := reader.ReadWorkload("jobs.csv", strings.NewReader(content))
		if err != nil || len(warnings)+len(more) > 0 {
			t.Fatal(err, warnings, more, content)
		}
		want := []reader.Job{
			{Name: "7", Spec: schema.NewJobSpec(), Duration: durations[0]},
			{Name: name, Spec: spec, Submit: *seconds(3600), TaskDurations: durations, CancelAfter: seconds(5), Declared: true, Former: true},
		}
		if diff := cmp.Diff(want, got.Jobs); diff != "" || !got.Start.In(time.Local).Equal(start.Truncate(time.Millisecond)) {
			t.Error(diff, got.Start, content)
		}
	})
}

func TestEstimatedDurationsAreNamed(t *testing.T) {
	job := func(id schema.JobID, queue schema.QueueName, state schema.JobState, durations ...*schema.Duration) api.WorkloadJob {
		spec := schema.NewJobSpec()
		spec.Queue, spec.Replicas = queue, max(len(durations), 1)
		return api.WorkloadJob{ID: id, State: state, Spec: spec, Durations: durations, Estimated: state == schema.JobTimedOut}
	}
	content, warnings := WorkloadCSV(api.Workload{Jobs: []api.WorkloadJob{
		job(1, "a", schema.JobTimedOut, seconds(61)), job(2, "b", schema.JobSucceeded, seconds(600), seconds(600.504)),
		job(3, "a", schema.JobExpired), job(4, "c", schema.JobExpired),
	}})
	expectText(t, content, "name,submit,duration,queue,user,priority,replicas,gang,cpu,memory,gpu\n"+
		"1,,61,a,,0,1,true,,,\n2,,600.5,b,,0,2,true,,,\n3,,61,a,,0,1,true,,,\n4,,600,c,,0,1,true,,,\n")
	expectParts(t, strings.Join(warnings, "\n"), `1 job \(1 in row 2\): timed out`, `2 jobs \(3 in row 4, 4 in row 5\): expired`)
}

// linkedNode has a GPU for each digit of islands and of numa, which say where it is.
func linkedNode(name schema.NodeName, islands, numa string) schema.Node {
	node := schema.Node{Name: name, Resources: schema.Amount{schema.CPU: 63_125, schema.Memory: 1<<37 - 4096}, Attributes: schema.Attributes{
		"os": "linux", "arch": "arm64", "kernel": "6.1", "cpu_model": "Some CPU @ 2.20GHz",
	}}
	for from := range islands {
		node.Devices = append(node.Devices, schema.Device{Type: schema.GPU, ID: schema.DeviceID(fmt.Sprint("GPU-", from)), Index: from, Healthy: true, NUMANode: new(int(numa[from] - '0'))})
		links := make([]schema.Link, len(islands))
		for to := range islands {
			switch {
			case to == from:
			case islands[to] == islands[from]:
				links[to] = schema.LinkNVLink
			case numa[to] == numa[from]:
				links[to] = schema.LinkNUMANode
			default:
				links[to] = schema.LinkAcrossSockets
			}
		}
		node.GPULinks = append(node.GPULinks, links)
	}
	return node
}

func FuzzFleetRoundTrip(f *testing.F) {
	for _, text := range awkwardTexts {
		f.Add(text, "4")
		f.Add("rack", text)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		want := []schema.Node{linkedNode("islands", "0101", "0101"), linkedNode("switch", "0000", "0011"), linkedNode("pcie", "0123", "0011"), linkedNode("apart", "00", "01")}
		node := &want[0]
		node.Attributes[schema.AttributeName(name)], node.Devices[2].Healthy = value, false
		if schema.CheckName(name) == nil && !slices.ContainsFunc(want, func(other schema.Node) bool { return string(other.Name) == name }) {
			node.Name = schema.NodeName(name)
		} else if schema.CheckDeviceType(schema.Resource(name)) == nil {
			node.Devices = append(node.Devices, schema.Device{Type: schema.Resource(name), ID: "0", Healthy: true})
		}
		if node.Validate() != nil {
			return
		}
		content, _ := FleetCSV(want)
		expectInert(t, content)
		got, err := reader.ReadFleet("fleet.csv", strings.NewReader(content))
		if err != nil {
			t.Fatal(err, content)
		}
		plain := cmp.Transformer("plain", func(device schema.Device) string {
			if device.Type != schema.GPU {
				return string(device.Type)
			}
			return fmt.Sprint(device.ID, device.Index, device.Healthy, *device.NUMANode)
		})
		if diff := cmp.Diff(want, got, plain, cmpopts.IgnoreFields(schema.Node{}, "Simulated")); diff != "" {
			t.Error(diff, content)
		}
	})
}

func TestAFleetWarnsOfWhatItCannotSay(t *testing.T) {
	lost, odd := linkedNode("gone", "", ""), linkedNode("odd", "000", "000")
	lost.Lost, odd.Drain, odd.Devices[2].Index = true, new(schema.Drain), 5
	odd.GPULinks[0][2], odd.GPULinks[2][0] = schema.LinkOneSwitch, schema.LinkOneSwitch
	odd.Devices = append(odd.Devices, schema.Device{Type: "nec.com/ve", Healthy: true}, schema.Device{Type: "nec.com/ve", Index: 1})
	content, warnings := FleetCSV([]schema.Node{lost, odd})
	expectText(t, content, "name,cpu,memory,gpu,gpu_groups,nec.com/ve,arch,cpu_model,kernel,os,gpu_ids\n"+
		"odd,63.125,134217724KiB,3,0-2,1,arm64,Some CPU @ 2.20GHz,6.1,linux,GPU-0 GPU-1 GPU-2\n")
	expectParts(t, strings.Join(warnings, "\n"), `\(gone\): lost, and left out`, `\(odd\): drained`, `\(odd\): a device is faulty`, `\(odd\): .* gaps`, `\(odd\): NVLink`)
	content, warnings = FleetCSV([]schema.Node{lost})
	expectParts(t, content+warnings[0], "\ngone,", "lost, but in the file")
}
