package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// What is shown of one provider is cut to these, which a valid node may hold.
const (
	maxMessageBytes = 1000
	maxNotes        = 32
)

// merge returns the node, less its ownerless memory. The order in which providers have answered
// has no say in it.
func (i *Inventory) merge() (*schema.Node, protocol.FaultMarks) {
	node, marks := i.options.Base, protocol.FaultMarks{}
	node.Resources, node.Attributes = schema.Amount{}, schema.Attributes{}
	for _, m := range i.members {
		maps.Copy(node.Resources, m.facts.lastGood.Resources)
		maps.Copy(node.Attributes, m.facts.lastGood.Attributes)
		for _, device := range i.managed(m) {
			if mark := i.faults.Describe(&device.Device); mark != 0 {
				marks[device.ID] = max(marks[device.ID], mark)
			}
			node.Devices = append(node.Devices, device.Device)
		}
		if m.ports != nil {
			node.BusyPorts = schema.NewPortSet(slices.Concat(node.BusyPorts, m.ports.lastGood.busyPorts)...)
		}
		node.Providers = append(node.Providers, i.status(m))
	}
	if owner := i.owner(schema.GPU); owner != nil {
		node.GPULinks = owner.facts.lastGood.GPULinks
	}
	maps.Copy(node.Attributes, i.options.Base.Attributes)
	// The order within a type is the provider's, which its links refer to.
	slices.SortStableFunc(node.Devices, func(a, b schema.Device) int { return cmp.Compare(a.Type, b.Type) })
	slices.SortFunc(node.Providers, func(a, b schema.ProviderStatus) int { return cmp.Compare(a.Name, b.Name) })
	return &node, marks
}

func (i *Inventory) status(m *member) schema.ProviderStatus {
	failures := []string{m.watchFailure}
	for _, source := range m.sources() {
		failures = append(failures, source.failure)
	}
	for _, kind := range slices.Sorted(maps.Keys(m.facts.lastGood.types)) {
		if owner := i.owner(kind); owner != m {
			failures = append(failures, fmt.Sprintf("%s and %s both have devices of the type %s, so those of %[2]s are refused", owner.name, m.name, kind))
		}
	}
	failures = slices.Compact(slices.DeleteFunc(failures, func(failure string) bool { return failure == "" }))
	status := schema.ProviderStatus{Name: m.name, Error: shorten(strings.Join(failures, "; "))}
	notes := slices.Concat(m.facts.lastGood.Notes, m.taskNotes)
	if len(notes) > maxNotes {
		notes = append(notes[:maxNotes-1], fmt.Sprintf("and %d more notes", len(notes)-maxNotes+1))
	}
	for _, note := range notes {
		status.Notes = append(status.Notes, shorten(note))
	}
	return status
}

// shorten makes a provider's words fit to be reported.
func shorten(text string) string {
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes-len("...")] + "..."
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "?")
}

// Busiest returns the highest utilization among some GPUs, and when that was read. It is not known unless each has one.
func (i *Inventory) Busiest(gpus []schema.GPUSlot) (utilization float64, readAt time.Time, isKnown bool) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	for _, gpu := range gpus {
		owner, device, found := i.find(schema.Device{Type: schema.GPU, ID: gpu.ID})
		if !found || owner.facts.failure != "" || device.Reading.Utilization == nil {
			return 0, time.Time{}, false
		}
		utilization, readAt = max(utilization, *device.Reading.Utilization), owner.facts.lastGood.takenAt
	}
	return utilization, readAt, len(gpus) > 0
}

// Usage returns what was last measured of the machine, and of each device that measures anything.
func (i *Inventory) Usage() (machine schema.Amount, devices []protocol.DeviceUsage) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	for _, m := range i.members {
		if m.meter != nil && m.meter.failure == "" {
			machine = m.meter.lastGood.usage
		}
		for _, device := range i.managed(m) {
			if reading := device.Reading; m.facts.failure == "" && (reading.MemoryUsed != nil || reading.Utilization != nil) {
				devices = append(devices, protocol.DeviceUsage{Type: device.Type, ID: device.ID, MemoryUsed: reading.MemoryUsed, Utilization: reading.Utilization})
			}
		}
	}
	return machine, devices
}
