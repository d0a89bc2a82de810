//go:build linux && cgo

package nvidia

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/nvidia/internal/reader"
	"github.com/clusterctl/clusterctl/schema"
)

// The stand-in's variants, each a folder below libraries.
const (
	modern  = "MODERN_DRIVER"
	old     = "OLD_DRIVER"
	ancient = "OLD_DRIVER,ANCIENT_DRIVER"
)

var libraries string

// parentVariable makes the test's program an agent that is stuck in Discover.
const parentVariable = "NVIDIA_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) != "" {
		_, _ = New().Discover(context.Background())
		return
	}
	var err error
	if libraries, err = os.MkdirTemp("", "nvml-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(libraries) }()
	m.Run()
}

// build returns the path of one variant of the stand-in.
func build(t *testing.T, variant string) string {
	t.Helper()
	library := filepath.Join(libraries, variant)
	if _, err := os.Stat(library); err == nil {
		return library
	}
	arguments := []string{"-shared", "-fPIC", "-o", library, "testdata/nvml.c"}
	for name := range strings.SplitSeq(variant, ",") {
		arguments = append(arguments, "-D"+name)
	}
	if output, err := exec.Command("gcc", arguments...).CombinedOutput(); err != nil {
		t.Fatalf("building the stand-in: %v\n%s", err, output)
	}
	return library
}

// machine is a provider with a stand-in library, and a folder in place of the host's files.
type machine struct {
	*provider
	t       *testing.T
	state   string
	changes chan struct{}
}

// newMachine installs no library if variant is empty.
func newMachine(t *testing.T, variant, state string) *machine {
	m := &machine{provider: New().(*provider), t: t, changes: make(chan struct{}, 1)}
	m.files, m.retry.first = hostFiles(t.TempDir()), time.Millisecond
	t.Setenv("LD_LIBRARY_PATH", string(m.files))
	t.Setenv("NVML_STANDIN", m.files.path("state"))
	if variant != "" {
		m.install(variant)
	}
	m.steer(state)
	return m
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) install(variant string) { m.link(build(m.t, variant), reader.Library) }

func (m *machine) link(target, name string) {
	m.must(os.MkdirAll(filepath.Dir(m.files.path(name)), 0o755))
	m.must(os.Symlink(target, m.files.path(name)))
}

func (m *machine) write(name, text string) {
	path := m.files.path(name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o755))
	m.must(os.WriteFile(path+".new", []byte(text), 0o644))
	m.must(os.Rename(path+".new", path))
}

func (m *machine) steer(state string) {
	m.state = state
	m.write("state", state)
}

// set puts KEY=VALUE pairs before the others of the line that starts with start.
func (m *machine) set(start, pairs string) {
	m.t.Helper()
	if !strings.Contains(m.state, start+" ") {
		m.t.Fatalf("no line starts with %q", start)
	}
	m.steer(strings.Replace(m.state, start+" ", start+" "+pairs+" ", 1))
}

// watch runs Watch until the test ends or stop is called.
func (m *machine) watch() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := m.Watch(ctx, func() {
			select {
			case m.changes <- struct{}{}:
			default:
			}
		})
		if err != nil {
			m.t.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	m.t.Cleanup(stop)
	m.awaitChange()
	return stop
}

func (m *machine) awaitChange() {
	m.t.Helper()
	select {
	case <-m.changes:
	case <-time.After(time.Minute):
		m.t.Fatal("the provider announced no change")
	}
}

// discover returns facts that a server would take.
func (m *machine) discover() providers.Facts {
	m.t.Helper()
	facts, err := m.Discover(m.t.Context())
	m.must(err)
	node := schema.Node{Name: "test", Attributes: facts.Attributes, GPULinks: facts.GPULinks}
	for _, device := range facts.Devices {
		node.Devices = append(node.Devices, device.Device)
	}
	m.must(node.Validate())
	return facts
}

func (m *machine) wantError(part string) {
	m.t.Helper()
	if facts, err := m.Discover(m.t.Context()); err == nil || !strings.Contains(err.Error(), part) {
		m.t.Fatalf("got %d devices and the error %v, want an error with %q", len(facts.Devices), err, part)
	}
}

func (m *machine) awaitDevices(count int) {
	m.t.Helper()
	await(m.t, "the devices", func() bool {
		facts, err := m.Discover(m.t.Context())
		return err == nil && len(facts.Devices) == count
	})
}

// readers returns the ids of the processes that have started the library, oldest first.
func (m *machine) readers() []string { return strings.Fields(m.files.read("state.pids")) }

func (m *machine) liveReaders() []string {
	return slices.DeleteFunc(m.readers(), func(id string) bool {
		status, err := os.ReadFile("/proc/" + id + "/stat")
		return err != nil || strings.Contains(string(status), ") Z ")
	})
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func dgx1(t *testing.T) string {
	state, err := os.ReadFile("testdata/dgx1.txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(state)
}

func equal[Value any](t *testing.T, what string, got, want Value) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

func wantNote(t *testing.T, facts providers.Facts, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(facts.Notes, "\n"), part) {
		t.Errorf("no note has %q: %q", part, facts.Notes)
	}
}

// summary has a line for each device: its index, id, file and any fault.
func summary(facts providers.Facts) (lines []string) {
	for _, device := range facts.Devices {
		line := fmt.Sprintf("%d %s %s", device.Index, device.ID, filepath.Base(device.Path))
		if !device.Healthy {
			line += " unhealthy"
		}
		if device.Lost {
			line += " lost"
		}
		lines = append(lines, line)
	}
	return lines
}

// topology spells the links as nvidia-smi does.
func topology(facts providers.Facts) (rows []string) {
	for _, links := range facts.GPULinks {
		var names []string
		for _, link := range links {
			if link >= schema.LinkNVLink {
				names = append(names, "NV"+strconv.Itoa(int(link-schema.LinkNVLink)+1))
			} else {
				names = append(names, []string{"X", "SYS", "NODE", "PHB", "PXB", "PIX"}[link])
			}
		}
		rows = append(rows, strings.Join(names, " "))
	}
	return rows
}
