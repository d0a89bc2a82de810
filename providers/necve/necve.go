// Package necve finds NEC Vector Engines, through NEC's script or through their device files.
package necve

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/schema"
)

const resource schema.Resource = "nec.com/ve"

// New returns the provider of nec.com/ve devices, which is a providers.Preparer. It reads the
// device files if NEC_USE_UDEV is true, and otherwise runs NEC's script.
func New() providers.Provider { return &provider{root: "/"} }

type provider struct {
	// root holds dev, sys and the usual places of the script.
	root string
	// known are the devices of the last good answer.
	known []schema.DeviceID
}

func (*provider) Name() string { return "necve" }

func (p *provider) Discover(ctx context.Context) (facts providers.Facts, err error) {
	switch {
	case runtime.GOOS != "linux":
		facts.Notes = []string{"Vector Engines are found only on Linux"}
	case strings.EqualFold(os.Getenv("NEC_USE_UDEV"), "true"):
		facts, err = p.readDeviceFiles()
	default:
		facts, err = p.askScript(ctx)
	}
	if err == nil {
		err = claim.Devices(facts.Devices)
	}
	if err != nil {
		return providers.Facts{}, err
	}
	p.known = nil
	for _, device := range facts.Devices {
		p.known = append(p.known, device.ID)
	}
	return facts, nil
}

// Prepare names the task's first engine in VE_NODE_NUMBER, which holds one number, and all of
// them in VE_NODE_NUMBERS.
func (*provider) Prepare(_ context.Context, task providers.Task) (providers.Preparation, error) {
	var numbers []string
	for _, device := range slices.SortedFunc(slices.Values(task.Devices), func(a, b schema.Device) int { return a.Index - b.Index }) {
		numbers = append(numbers, strconv.Itoa(device.Index))
	}
	if len(numbers) == 0 {
		return providers.Preparation{}, nil
	}
	return providers.Preparation{Env: schema.Environment{"VE_NODE_NUMBER": numbers[0], "VE_NODE_NUMBERS": strings.Join(numbers, ",")}}, nil
}

// Release has nothing to undo.
func (*provider) Release(context.Context, providers.Task) error { return nil }

func newDevice(number int, path string) providers.Device {
	return providers.Device{Device: schema.Device{Type: resource, ID: schema.DeviceID(strconv.Itoa(number)), Index: number, Path: path}}
}

// numaNode reads a PCI device's folder in sysfs, where -1 means unknown.
func numaNode(folder string) *int {
	text, _ := os.ReadFile(filepath.Join(folder, "numa_node"))
	if node, ok := parseNumber(strings.TrimSpace(string(text))); ok {
		return &node
	}
	return nil
}

func parseNumber(text string) (int, bool) {
	number, err := strconv.ParseUint(text, 10, 20)
	return int(number), err == nil
}
