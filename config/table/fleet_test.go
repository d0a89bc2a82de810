package table

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/schema"
)

const clean = "name,cpu,memory,gpu,nec.com/ve,gpu_groups,gpu_model,nm.io/java\n" +
	"a,63.5,1.5TiB,3,1,0-1,A100,new\n" +
	"b,8,,,,,,\n"

func mustRead(t *testing.T, content string) []schema.Node {
	t.Helper()
	nodes, err := ReadFleet("fleet.csv", strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return nodes
}

func TestReadFleet(t *testing.T) {
	const near, far = schema.LinkNVLink, schema.LinkAcrossSockets
	gpu := func(index, island int) schema.Device {
		return schema.Device{Type: schema.GPU, ID: deviceID("a", schema.GPU, index), Index: index, Healthy: true, NUMANode: &island}
	}
	want := []schema.Node{{
		Name: "a", Simulated: true, Resources: schema.Amount{schema.CPU: 63_500, schema.Memory: 1536 << 30},
		Attributes: schema.Attributes{"os": "linux", "arch": "amd64", "kernel": "simulated", "cpu_model": "simulated", "gpu_model": "A100", "nm.io/java": "new"},
		Devices:    []schema.Device{gpu(0, 0), gpu(1, 0), gpu(2, 1), {Type: "nec.com/ve", ID: deviceID("a", "nec.com/ve", 0), Healthy: true}},
		GPULinks:   [][]schema.Link{{0, near, far}, {near, 0, far}, {far, far, 0}},
	}, {
		Name: "b", Simulated: true, Resources: schema.Amount{schema.CPU: 8000, schema.Memory: 0},
		Attributes: schema.Attributes{"os": "linux", "arch": "amd64", "kernel": "simulated", "cpu_model": "simulated"},
	}}
	if diff := cmp.Diff(want, mustRead(t, clean)); diff != "" {
		t.Error(diff)
	}
}

var savedForms = map[string]string{
	"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
	"CR":             strings.ReplaceAll(clean, "\n", "\r"),
	"UTF-16":         "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
	"decimal commas": "sep=;\n" + strings.NewReplacer(",", ";", "3.5", "3,5", "1.5", "1,5").Replace(clean),
	"tabs":           strings.ReplaceAll(clean, ",", "\t"),
	"spaces":         strings.ReplaceAll(clean, ",", " , "),
	"blank rows":     "Our fleet,,\n\n" + strings.ReplaceAll(clean, "\n", ",,\n,,,\n\n"),
	"header":         strings.NewReplacer("name", `"Name"`, "gpu_groups", "GPU Groups", "nec", "NEC").Replace(clean),
}

func TestFleetAsSpreadsheetsSaveIt(t *testing.T) {
	for name, content := range savedForms {
		if diff := cmp.Diff(mustRead(t, clean), mustRead(t, content)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALoneIndexMayHaveAPoint(t *testing.T) {
	devices := mustRead(t, "name,gpu,gpu_unhealthy\na,2.0,1.0")[0].Devices
	indexes := mustReadJobs(t, "name,gpu_indexes\na,1.0")[0].Spec.GPUIndexes
	if !devices[0].Healthy || devices[1].Healthy || !cmp.Equal(indexes, []int{1}) {
		t.Error(devices, indexes)
	}
}

var refusedFleets = map[string]string{
	"":                                  "no header",
	"sn,cpu\na,1":                       "no header",
	"name,cpu":                          "row 1: there is no node",
	"name,rack\na,1":                    "no column cpu",
	"name,cpu,CPU\na,1,2":               `row 1, column "cpu": two columns`,
	"name,cpu,gpus\na,1,2":              `column "gpus": this would be an attribute: rename it "gpu"`,
	"name,cpu,pool\na,1,p":              `column "pool": the attribute "pool" is set by clusterctl`,
	"name,cpu\n\na,1\na,1":              `row 4, column "name": a is also the name in row 3`,
	"name,cpu\n,1":                      "the cell is empty",
	"name,cpu\n\x1b[2J,1":               `"\x1b[2J" is not a name`,
	"name,cpu\na,1\nTotal,1":            "a sum of other rows",
	"name,cpu\na,0,5":                   `row 2, column 3: "5" is under no name`,
	"name,cpu,gpu\na,1":                 "row 2: the header has 3 cells, and this row 2",
	"name,cpu\na,\"1\nb,1":              "row 2: extraneous or missing",
	"name,cpu,r\na,1,\"x\nb,1,y\"":      "runs over several lines",
	"name,cpu\na,\"1,024\"":             "thousands or a fraction",
	"name;cpu\na;1.024":                 "thousands or a fraction",
	"name,cpu\na,1e6":                   "cpu must be from 0 to 100000",
	"name,memory\na,512":                `column "memory": memory needs a unit`,
	"name,gpu,gpu_ids\na,2,x":           "there are 1 ids, and gpu is 2",
	"name,gpu,gpu_ids\na,2,x x":         `have the id "x"`,
	"name,gpu,gpu_unhealthy\na,2,2":     "there is no GPU 2",
	"name,gpu,gpu_numa\na,2,x":          "not a group",
	"name,cpu,more_attributes\na,2,x=y": "write JSON",
	"name,cpu,'cpu\na,2,2":              "two columns",
	"name,gpu\na,0.5":                   "whole number",
	"name,gpu\na,99999999":              "up to 1024",
	"name,a.com/x\na,1\nb,two":          `row 3, column "a.com/x"`,
	"name,gpu,gpu_groups\na,4,0-4":      "there is no GPU 4",
	"name,gpu,gpu_groups\na,4,0-2 2":    "GPU 2 is named twice",
	"name,gpu,gpu_groups\na,4,03-Jan":   "not a group",
	"name,cpu,r\na,1,caf\xe9":           "line 2 is not UTF-8",
}

func TestRefusedFleets(t *testing.T) {
	for content, want := range refusedFleets {
		_, err := ReadFleet("fleet.csv", strings.NewReader(content))
		if err == nil || !strings.HasPrefix(err.Error(), "fleet.csv") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", content, want, err)
		}
	}
}

func FuzzReadFleet(f *testing.F) {
	for _, content := range savedForms {
		f.Add(content)
	}
	for content := range refusedFleets {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		nodes, err := ReadFleet("fleet.csv", strings.NewReader(content))
		if err != nil && strings.ContainsAny(err.Error(), "\x1b\r\n") {
			t.Errorf("unsafe for a terminal: %q", err)
		}
		for _, node := range nodes {
			if err := node.Validate(); err != nil {
				t.Error(err)
			}
		}
	})
}
