package inventory

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxNodeBytes leaves room below the server's limit for failures and faults that come later.
	maxNodeBytes   = 768 << 10
	maxDeviceFiles = 256
	maxPathBytes   = 4096
	maxXid         = 1<<20 - 1
)

// answer is what one source adds to the node.
type answer struct {
	providers.Facts
	busyPorts schema.PortSet
	usage     schema.Amount
	// types are those of the devices.
	types map[schema.Resource]bool
	// askedAt is the count of releases when the question was put.
	askedAt uint64
	// takenAt is when the answer came, or was recalled from an earlier run.
	takenAt time.Time
}

// check judges an answer by itself.
func (a answer) check(name schema.NodeName) error {
	alone := schema.Node{Name: name, Resources: a.Resources, Attributes: a.Attributes, GPULinks: a.GPULinks}
	for _, device := range a.Devices {
		if err := checkDevice(device); err != nil {
			return fmt.Errorf("device %.80q: %w", device.ID, err)
		}
		alone.Devices = append(alone.Devices, device.Device)
	}
	if err := alone.Validate(); err != nil {
		return err
	}
	return (&schema.Node{Name: name, Resources: a.usage}).Validate()
}

// checkDevice judges what schema.Node does not hold.
func checkDevice(device providers.Device) error {
	reading := device.Reading
	switch {
	case reading.MemoryUsed != nil && (&schema.Node{Name: "any", Resources: schema.Amount{schema.Memory: *reading.MemoryUsed}}).Validate() != nil:
		return fmt.Errorf("it cannot have %d bytes of memory in use", *reading.MemoryUsed)
	case reading.Utilization != nil && !(*reading.Utilization >= 0 && *reading.Utilization <= 1):
		return fmt.Errorf("its utilization must be from 0 to 1, not %g", *reading.Utilization)
	case slices.ContainsFunc(reading.NewXids, func(xid int) bool { return xid < 0 || xid > maxXid }):
		return fmt.Errorf("an Xid must be from 0 to %d", maxXid)
	}
	return checkFiles(filesOf(device))
}

func filesOf(device providers.Device) []string {
	if device.Path == "" {
		return device.MoreFiles
	}
	return append([]string{device.Path}, device.MoreFiles...)
}

func checkFiles(files []string) error {
	if len(files) > maxDeviceFiles {
		return fmt.Errorf("it names %d device files, and the limit is %d", len(files), maxDeviceFiles)
	}
	for _, file := range files {
		if !path.IsAbs(file) || len(file) > maxPathBytes || strings.ContainsRune(file, 0) {
			return fmt.Errorf("%.80q is not the absolute path of a device file", file)
		}
	}
	return nil
}

// checkWhole says why a server would not take a node.
func checkWhole(node *schema.Node) error {
	if err := node.Validate(); err != nil {
		return err
	}
	encoded, err := json.Marshal(node)
	if len(encoded) > maxNodeBytes {
		return fmt.Errorf("with it the node takes %d bytes as JSON, and the limit is %d", len(encoded), maxNodeBytes)
	}
	return err
}
