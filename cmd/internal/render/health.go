package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Discovered returns all that is known of a node that is in no cluster.
func Discovered(node api.Node) string {
	var fields table
	fields.field("Node", string(node.Name))
	fields.field("Address", node.Address)
	fields.field("Has", amount(node.Capacity))
	fields.field("Measured", amount(node.Usage))
	fields.field("Confinement", confinement(node.Confinement))
	rows := table{{"DEVICE", "INDEX", "ID", "HEALTHY", "PATH", "NUMA", "MEASURED", "REASON"}}
	for _, device := range node.Devices {
		healthy, numa := "no", ""
		if device.Healthy {
			healthy = "yes"
		}
		if device.NUMANode != nil {
			numa = strconv.Itoa(*device.NUMANode)
		}
		rows.add(string(device.Type), strconv.Itoa(device.Index), string(device.ID), healthy, device.Path, numa, measured(device), deviceNote(device))
	}
	return joinSet("\n", fields.String(), attributes(node.Attributes), rows.unlessEmpty(), providers(node.Providers))
}

// Cleared says what a clear did, and whether the device is handed out now.
func Cleared(node schema.NodeName, result api.ClearResult) string {
	device, outcome := result.Device, "has no fault to clear"
	if result.Cleared {
		outcome = "is cleared"
	}
	if stateOf(device) == excluded {
		outcome += joinSet(": ", ", and stays excluded", device.Reason)
	}
	return console.Safe(fmt.Sprintf("Device %s (%s %d) of node %s %s", device.ID, device.Type, device.Index, node, outcome)) + ".\n"
}

// heldTo sorts what a node could hold its tasks to by whether it does.
func heldTo(of schema.Confinement) (held, unheld []string) {
	for index, isHeld := range []bool{of.Memory, of.CPU, of.Devices, of.Processes} {
		if name := []string{"memory", "cpu", "devices", "processes"}[index]; isHeld {
			held = append(held, name)
		} else {
			unheld = append(unheld, name)
		}
	}
	return held, unheld
}

// confinementGap is empty for a node that confines its tasks in every way, or has not said.
func confinementGap(of schema.Confinement) string {
	switch held, unheld := heldTo(of); {
	case of.Mechanism == "" || len(unheld) == 0:
		return ""
	case len(held) == 0:
		return "tasks are not confined"
	default:
		return "tasks are not confined in " + strings.Join(unheld, " or ")
	}
}

func confinement(of schema.Confinement) string {
	held, _ := heldTo(of)
	mechanism := joinSet(" for ", strings.ReplaceAll(string(of.Mechanism), "_", " "), strings.Join(held, ", "))
	return joinSet("; ", mechanism, joinSet(": ", confinementGap(of), of.Reason))
}

// agentAge is empty for a node whose agent has every feature.
func agentAge(node api.Node) string {
	if len(node.Lacks) == 0 {
		return ""
	}
	return "its agent is of an older release, and lacks " + Count(len(node.Lacks), "feature")
}

func lacks(list []api.Lack) string {
	rows := table{{"LACKS", "UNTIL ITS AGENT IS UPGRADED"}}
	for _, lack := range list {
		rows.add(string(lack.Feature), lack.Effect)
	}
	return rows.unlessEmpty()
}

func failingProviders(list []schema.ProviderStatus) string {
	var names []string
	for _, provider := range list {
		if provider.Error != "" && provider.Name != string(schema.HealthCheck) { // The node's message tells of that.
			names = append(names, provider.Name)
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "provider " + names[0] + " fails"
	default:
		return "providers " + strings.Join(names, ", ") + " fail"
	}
}

// providers gives each error and each note a row.
func providers(list []schema.ProviderStatus) string {
	rows := table{{"PROVIDER", "STATE", "NOTE"}}
	for _, provider := range list {
		state, notes := "ok", provider.Notes
		if provider.Error != "" {
			state, notes = "failing", append([]string{provider.Error}, notes...)
		}
		if len(notes) == 0 {
			notes = []string{""}
		}
		for _, note := range notes {
			rows.add(provider.Name, state, note)
		}
	}
	return rows.unlessEmpty()
}

func measured(device api.Device) string {
	var memory, busy string
	if device.MemoryUsed != nil {
		memory = amount(schema.Amount{schema.Memory: *device.MemoryUsed})
	}
	if device.Utilization != nil {
		busy = fmt.Sprintf("%.0f%% busy", *device.Utilization*100)
	}
	return joinSet(", ", memory, busy)
}

// deviceNote is a device's reason, its compute mode, and the faults on record that the reason does not name.
func deviceNote(device api.Device) string {
	var faults []string
	if device.ECCErrors {
		faults = append(faults, "uncorrected ECC errors")
	}
	for _, xid := range device.Xids {
		faults = append(faults, "Xid "+strconv.Itoa(xid))
	}
	faults = slices.DeleteFunc(faults, func(fault string) bool { return fault == device.Reason })
	mode := ""
	if device.Exclusive {
		mode = "in exclusive compute mode, so fractions cannot share it"
	}
	return joinSet("; ", device.Reason, mode, introduced("has had", strings.Join(faults, ", ")))
}
