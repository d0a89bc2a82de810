package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/schema"
)

// maxUnlisted bounds the devices whose files are remembered while their plugin does not list them.
const maxUnlisted = 1024

// resource is one type of device. It outlives its plugin, and its exported fields outlive the agent.
type resource struct {
	// Devices are the last good list, without files.
	Devices []schema.Device `json:"devices"`
	// Files are the device files that Allocate has named for each device.
	Files map[schema.DeviceID][]string `json:"files,omitempty"`

	// plugin is nil until one registers.
	plugin *plugin
	// badList says why the plugin's latest list was not taken.
	badList error
}

// take replaces the list, or returns why not. A device keeps its index for as long as it is listed.
func (r *resource) take(name schema.Resource, listed []*v1beta1.Device) error {
	previous, indexes, used := map[schema.DeviceID]int{}, map[schema.DeviceID]int{}, map[int]bool{}
	for _, device := range r.Devices {
		previous[device.ID] = device.Index
	}
	for _, entry := range listed {
		id := schema.DeviceID(entry.GetID())
		if index, known := previous[id]; known {
			indexes[id], used[index] = index, true
		}
	}
	slices.SortFunc(listed, func(a, b *v1beta1.Device) int { return strings.Compare(a.GetID(), b.GetID()) })
	var devices []providers.Device
	free := 0
	for position, entry := range listed {
		device := readDevice(name, entry)
		if position > 0 && entry.GetID() == listed[position-1].GetID() {
			return fmt.Errorf("two devices have the id %.80q", device.ID)
		}
		if _, known := indexes[device.ID]; !known {
			for used[free] {
				free++
			}
			indexes[device.ID], used[free] = free, true
		}
		device.Index = indexes[device.ID]
		devices = append(devices, providers.Device{Device: device})
	}
	if err := claim.Devices(devices); err != nil {
		return err
	}
	r.Devices = nil
	for _, device := range devices {
		r.Devices = append(r.Devices, device.Device)
	}
	if len(r.Files) > len(r.Devices)+maxUnlisted {
		maps.DeleteFunc(r.Files, func(id schema.DeviceID, _ []string) bool { _, kept := indexes[id]; return !kept })
	}
	return nil
}

func readDevice(name schema.Resource, entry *v1beta1.Device) schema.Device {
	device := schema.Device{Type: name, ID: schema.DeviceID(entry.GetID()), Healthy: entry.GetHealth() == v1beta1.Healthy}
	if !device.Healthy {
		device.Reason = fmt.Sprintf("its plugin calls it %.40q", entry.GetHealth())
	}
	// A device on several NUMA nodes is close to none in particular.
	if nodes := entry.GetTopology().GetNodes(); len(nodes) == 1 && nodes[0].GetID() >= 0 {
		device.NUMANode = new(int(nodes[0].GetID()))
	}
	return device
}

// outage says why the plugin cannot be asked now, or returns "".
func (r *resource) outage() string {
	if r.plugin == nil {
		return "its plugin has not registered since the agent started"
	}
	return r.plugin.outage
}

// describe adds the resource's devices and notes to facts.
func (r *resource) describe(name schema.Resource, facts *providers.Facts) {
	outage, unknown := r.outage(), 0
	for _, listed := range r.Devices {
		device := providers.Device{Device: listed}
		if listed.NUMANode != nil {
			device.NUMANode = new(*listed.NUMANode)
		}
		if outage != "" {
			device.Healthy, device.Reason = false, outage
		}
		files, known := r.Files[device.ID]
		if !known {
			unknown++
		}
		addFiles(&device, files)
		facts.Devices = append(facts.Devices, device)
	}
	switch {
	case outage != "":
		facts.Notes = append(facts.Notes, fmt.Sprintf("%s: %s", name, outage))
	case r.badList != nil:
		facts.Notes = append(facts.Notes, fmt.Sprintf("%s: its plugin's last good list stands, since in the latest %v", name, r.badList))
	case len(r.Devices) == 0:
		facts.Notes = append(facts.Notes, fmt.Sprintf("%s: its plugin lists no device", name))
	case unknown > 0:
		facts.Notes = append(facts.Notes, fmt.Sprintf("%s: the files of %d of %d devices are unknown until a task gets them, so no task is denied them", name, unknown, len(r.Devices)))
	}
}

// addFiles passes over the files that have gone since they were named.
func addFiles(device *providers.Device, files []string) {
	for _, path := range files {
		major, minor, err := claim.DeviceFile(path)
		switch {
		case err != nil:
		case device.Path == "":
			device.Path, device.Major, device.Minor = path, &major, &minor
		default:
			device.MoreFiles = append(device.MoreFiles, path)
		}
	}
}
