package plugin_test

import (
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/providertest"
	"github.com/clusterctl/clusterctl/providers/plugin"
	"github.com/clusterctl/clusterctl/schema"
)

const allSteps = `{"protocol": 1, "type": "acme.com/card", "steps": ["watch", "prepare", "release"]}`

var task = providers.Task{ID: schema.AttemptID{Job: 7, Task: 1, Number: 2}, Devices: []schema.Device{{ID: "a", Index: 3, Path: "/dev/null"}}}

func only(t *testing.T, dir string) providers.Provider {
	t.Helper()
	found, err := plugin.New(dir)
	if err != nil || len(found) != 1 {
		t.Fatalf("got %v, %v, want one plugin", found, err)
	}
	return found[0]
}

// answering makes a plugin with one answer to every step but describe. It keeps each step's request.
func answering(t *testing.T, description, answer string) (provider providers.Provider, path string) {
	dir := providertest.Dir(t)
	path = providertest.Script(t, dir+"/card", `cat >"$0.$1"; if [ "$1" = describe ]; then printf %s '`+description+`'; else printf %s '`+answer+`'; fi`)
	return only(t, dir), path
}

func TestDirectory(t *testing.T) {
	dir := providertest.Dir(t)
	for _, name := range []string{"card", ".hidden", "card~", "lib/helper"} {
		providertest.Script(t, dir+"/"+name, "")
	}
	providertest.Must(t, os.WriteFile(dir+"/README", nil, 0o644))
	if name := only(t, dir).Name(); name != "plugin/card" {
		t.Errorf("got the name %q", name)
	}
	providertest.Script(t, dir+"/card (copy)", "")
	_, err := plugin.New(dir)
	providertest.WantError(t, err, `"card (copy)" is not a name`)
	_, err = plugin.New(dir + "/missing")
	providertest.WantError(t, err, "missing")
}

func TestList(t *testing.T) {
	provider, _ := answering(t, allSteps, `{"notes": ["old\nfirmware"], "devices": [
		{"id": "a", "index": 5, "healthy": true, "path": "/dev/null", "more_files": ["/dev/zero"], "bus_id": "b", "numa_node": 0, "group": "g"},
		{"id": "b", "healthy": false, "reason": "fell off\u001b", "path": "/dev/no such file"},
		{"id": "c", "healthy": true, "type": "acme.com/card"}]}`)
	facts := providertest.WantDevices(t, provider, "acme.com/card 1 b unhealthy: fell off", "acme.com/card 2 c", "acme.com/card 5 a /dev/null 1:3 /dev/zero b numa=0 group=g")
	providertest.WantNote(t, facts.Notes, "old firmware")
}

func TestBadDescriptions(t *testing.T) {
	for description, want := range map[string]string{
		`{"protocol": 2, "types": []}`:                      "speaks protocol 2, and this agent speaks protocol 1",
		`{"protocol": 1, "type": "gpu"}`:                    "nvidia provider",
		`{"protocol": 1, "type": "cpu"}`:                    "not a device type",
		`{"protocol": 1, "type": "a/b", "steps": ["prep"]}`: `"prep" is not a step`,
		`usage: card`: "not one whole JSON object",
	} {
		provider, path := answering(t, description, `{"devices": []}`)
		_, err := provider.Discover(t.Context())
		providertest.WantError(t, err, path, want)
	}
}

func TestBadLists(t *testing.T) {
	one := func(keys string) string { return `{"devices": [{"id": "a", "healthy": true, ` + keys + `}]}` }
	for answer, want := range map[string]string{
		``:                            "not one whole JSON object",
		`{"devices": [{"id": "a", "h`: "not one whole JSON object",
		`{"devices": []} {}`:          "not one whole JSON object",
		`{}`:                          `no "devices"`,
		`{"devices": [{"id": "a"}]}`:  `no "healthy"`,
		`{"devices": [{"id": "a,b", "healthy": true}]}`:                             "not a device id",
		`{"devices": [{"id": "a", "healthy": true}, {"id": "a", "healthy": true}]}`: `have the id "a"`,
		one(`"type": "gpu"`):         `its type is "gpu"`,
		`[]`:                         "not one whole JSON object",
		one(`"index": "0"`):          `index" cannot be the string`,
		one(`"index": -1`):           "index",
		one(`"numa": 1`):             `unknown field "numa"`,
		one(`"path": "/dev"`):        "not a device file",
		one(`"path": "null"`):        "absolute",
		one(`"path": "/dev/absent"`): "no such file",
		one(`"more_files": ["/"]`):   "not a device file",
	} {
		provider, path := answering(t, allSteps, answer)
		_, err := provider.Discover(t.Context())
		providertest.WantError(t, err, path+" list", want)
	}
}

func TestPrepareAndRelease(t *testing.T) {
	provider, path := answering(t, allSteps, `{"env": {"CARD": "a"}, "files": ["/dev/zero"], "notes": ["slow"]}`)
	got, err := provider.(providers.Preparer).Prepare(t.Context(), task)
	providertest.Must(t, err)
	if diff := cmp.Diff(providers.Preparation{Env: schema.Environment{"CARD": "a"}, Files: []string{"/dev/zero"}, Notes: []string{"slow"}}, got); diff != "" {
		t.Error(diff)
	}
	providertest.Must(t, provider.(providers.Preparer).Release(t.Context(), task))
	for _, step := range []string{".prepare", ".release"} {
		if request, _ := os.ReadFile(path + step); string(request) != `{"protocol":1,"task":"7.1.2","devices":[{"id":"a","index":3,"path":"/dev/null"}]}`+"\n" {
			t.Errorf("%s got the request %s", step, request)
		}
	}
}

func TestBadPreparations(t *testing.T) {
	for answer, want := range map[string]string{
		`{"env": {"LD_PRELOAD": "x"}}`:           "may not set LD_PRELOAD",
		`{"env": {"CLUSTERCTL_TASK": "1"}}`:      "may not set CLUSTERCTL_TASK",
		`{"env": {"CUDA_VISIBLE_DEVICES": "0"}}`: "may not set CUDA_VISIBLE_DEVICES",
		`{"env": {"A=B": "x"}}`:                  "not the name of a variable",
		`{"env": {"A": "\u0000"}}`:               "none of them zero",
		`{"files": ["/dev"]}`:                    "not a device file",
	} {
		provider, _ := answering(t, allSteps, answer)
		_, err := provider.(providers.Preparer).Prepare(t.Context(), task)
		providertest.WantError(t, err, want)
	}
}

func TestStepsThatAreNotNamedAreNotRun(t *testing.T) {
	provider, path := answering(t, `{"protocol": 1, "type": "acme.com/card"}`, "nonsense")
	stop := providertest.Watch(t, provider, func() {})
	_, err := provider.(providers.Preparer).Prepare(t.Context(), task)
	providertest.Must(t, err)
	providertest.Must(t, provider.(providers.Preparer).Release(t.Context(), task))
	stop()
	for _, step := range []string{".watch", ".prepare", ".release"} {
		if _, err := os.Stat(path + step); err == nil {
			t.Errorf("%s was run", step)
		}
	}
}

func TestWatchThatEndsIsAnError(t *testing.T) {
	provider, _ := answering(t, allSteps, "changed\n")
	changes := 0
	providertest.WantError(t, provider.(providers.Watcher).Watch(t.Context(), func() { changes++ }), "it ended")
	if changes != 1 {
		t.Errorf("got %d changes, want 1", changes)
	}
}

func TestExample(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the example needs python3")
	}
	source, err := os.ReadFile("../../examples/plugins/fpga")
	providertest.Must(t, err)
	root := providertest.Dir(t)
	t.Setenv("FPGA_ROOT", root)
	providertest.Write(t, root+"/plugins/fpga", string(source))
	region := root + "/sys/class/fpga_region/region0"
	providertest.Write(t, root+"/sys/devices/0000:3b:00.0/numa_node", "1\n")
	providertest.Link(t, region+"/device", root+"/sys/devices/0000:3b:00.0")
	addPort := func(number, file, errors string) {
		providertest.Link(t, root+"/dev/dfl-port."+number, file)
		providertest.Write(t, region+"/dfl-port."+number+"/id", number+"\n")
		providertest.Write(t, region+"/dfl-port."+number+"/errors/errors", errors)
	}
	addPort("0", "/dev/null", "0x0\n")

	provider := only(t, root+"/plugins")
	var changes atomic.Int32
	providertest.Watch(t, provider, func() { changes.Add(1) })
	providertest.Eventually(t, "the watch", func() bool { return changes.Load() == 1 })
	addPort("1", "/dev/zero", "0x10\n")
	providertest.Eventually(t, "word of the new port", func() bool { return changes.Load() == 2 })
	const card = " 0000:3b:00.0 numa=1 group=0000:3b:00.0"
	facts := providertest.WantDevices(t, provider,
		"example.com/fpga 0 0000:3b:00.0/0 "+root+"/dev/dfl-port.0 1:3"+card,
		"example.com/fpga 1 0000:3b:00.0/1 "+root+"/dev/dfl-port.1 1:5"+card+" unhealthy: its error register holds 0x10")

	task := providers.Task{Devices: []schema.Device{facts.Devices[0].Device}}
	preparation, err := provider.(providers.Preparer).Prepare(t.Context(), task)
	if err != nil || preparation.Env["FPGA_PORTS"] != root+"/dev/dfl-port.0" {
		t.Errorf("got %+v, %v", preparation, err)
	}
	providertest.Must(t, provider.(providers.Preparer).Release(t.Context(), task))
}
