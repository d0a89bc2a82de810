package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// deviceState is a word for a device's state, and the mark that draws it.
type deviceState struct{ word, mark string }

var (
	free     = deviceState{"free", "."}
	used     = deviceState{"used", "#"}
	shared   = deviceState{"shared", "+"}
	excluded = deviceState{"excluded", "x"}
	// withheld stands for a GPU beyond what its node offers. Which ones those are is not fixed.
	withheld = deviceState{"withheld", "-"}
)

func stateOf(device api.Device) deviceState {
	switch {
	case device.Excluded || !device.Healthy:
		return excluded
	case device.Allocated == 0:
		return free
	case device.Allocated < 1 || len(device.Jobs) > 1:
		return shared
	default:
		return used
	}
}

// Nodes returns a row for each node, with what is allocated of what it offers.
func Nodes(nodes []api.Node) string {
	rows := table{{"NAME", "STATE", "POOL", "CPU", "MEMORY", "GPU", "GPUS", "TYPE", "MODEL", "NOTE"}}
	for _, node := range nodes {
		part := func(resource schema.Resource) string { return fraction(resource, node.Allocated, node.Capacity) }
		rows.add(string(node.Name), nodeState(node), string(node.Pool), part(schema.CPU), part(schema.Memory), part(schema.GPU),
			drawGPUs(node), string(node.GPUType), node.Attributes[schema.GPUModelAttribute], nodeNote(node))
	}
	return rows.withoutBlank("TYPE").String()
}

// unavailable is shown in place of ready for a node that takes no work.
const unavailable = "unavailable"

func nodeState(node api.Node) string {
	if node.State == schema.NodeReady && node.Message != "" {
		return unavailable
	}
	return string(node.State)
}

// nodeTally takes the unavailable nodes out of the ready ones.
func nodeTally(byState map[schema.NodeState]int, unavailables, simulated int) string {
	counts := map[schema.NodeState]int{unavailable: unavailables}
	maps.Copy(counts, byState)
	counts[schema.NodeReady] -= unavailables
	text := tally(counts, schema.NodeReady, unavailable, schema.NodeDraining, schema.NodeDrained, schema.NodeLost)
	if simulated > 0 {
		text += fmt.Sprintf(" (%d simulated)", simulated)
	}
	return text
}

// NodesFooter returns the totals of the table of nodes, and the key to its marks.
func NodesFooter(nodes []api.Node) string {
	byState, unavailables, simulated := make(map[schema.NodeState]int), 0, 0
	for _, node := range nodes {
		byState[node.State]++
		if nodeState(node) == unavailable {
			unavailables++
		}
		if node.Simulated {
			simulated++
		}
	}
	footer := "Nodes: " + nodeTally(byState, unavailables, simulated) + "."
	if slices.ContainsFunc(nodes, func(node api.Node) bool { return len(node.Lacks) > 0 }) {
		footer += " `clusterctl nodes NAME` says what an older agent lacks."
	}
	if slices.ContainsFunc(nodes, func(node api.Node) bool { return drawGPUs(node) != "" }) {
		footer += " GPUs:"
		for _, state := range []deviceState{free, used, shared, excluded} {
			footer += fmt.Sprintf(" [%s] %s", state.mark, state.word)
		}
	}
	if slices.ContainsFunc(nodes, func(node api.Node) bool { return strings.Contains(drawGPUs(node), withheld.mark) }) {
		footer += fmt.Sprintf(" [%s] %s by limit or reserved", withheld.mark, withheld.word)
	}
	return footer
}

func drawGPUs(node api.Node) string {
	var marks []string
	beyond := usableDevices(node)[schema.GPU] - node.Capacity[schema.GPU]
	for _, device := range slices.Backward(node.Devices) {
		if device.Type != schema.GPU {
			continue
		}
		state := stateOf(device)
		if state == free && beyond > 0 {
			state, beyond = withheld, beyond-schema.Whole
		}
		marks = append(marks, state.mark)
	}
	if len(marks) == 0 {
		return ""
	}
	slices.Reverse(marks)
	return "[" + strings.Join(marks, "") + "]"
}

func usableDevices(node api.Node) schema.Amount {
	usable := schema.Amount{}
	for _, device := range node.Devices {
		if stateOf(device) != excluded {
			usable[device.Type] += device.Type.Unit()
		}
	}
	return usable
}

// partialOffers is as in "6 of its 8 usable gpu", or empty if the node offers every usable device.
func partialOffers(node api.Node) string {
	var parts []string
	usable := usableDevices(node)
	for _, kind := range usable.Resources() {
		if node.Capacity[kind] < usable[kind] {
			parts = append(parts, fmt.Sprintf("%s of its %s usable %s", kind.Format(node.Capacity[kind]), kind.Format(usable[kind]), kind))
		}
	}
	return strings.Join(parts, ", ")
}

// introduced puts a word before a text, unless that is empty.
func introduced(word, text string) string {
	if text == "" {
		return ""
	}
	return word + " " + text
}

func nodeNote(node api.Node) string {
	others := maps.Clone(node.Capacity)
	maps.DeleteFunc(others, func(resource schema.Resource, _ schema.Quantity) bool { return !resource.IsDeviceType() })
	return joinSet("; ", simulatedMark(node.Simulated), usage(node.Allocated, others),
		introduced("offers", partialOffers(node)), node.Message, introduced("drained", drainedBy(node)), nextWindow(node),
		failingUsers(node), failingProviders(node.Providers), confinementGap(node.Confinement), agentAge(node))
}

func simulatedMark(simulated bool) string {
	if simulated {
		return "(simulated)"
	}
	return ""
}

// Node returns all that is known of one node.
func Node(node api.Node) string {
	var fields table
	fields.field("Node", joinSet(" ", string(node.Name), simulatedMark(node.Simulated)))
	fields.field("State", joinSet(": ", nodeState(node), node.Message))
	fields.field("Drained", drainedBy(node))
	fields.field("Address", node.Address)
	fields.field("Pool", string(node.Pool))
	fields.field("GPU type", string(node.GPUType))
	fields.field("Allocated", usage(node.Allocated, node.Capacity))
	fields.field("Offers", partialOffers(node))
	fields.field("Measured", amount(node.Usage))
	fields.field("Confinement", confinement(node.Confinement))
	fields.field("Images", introduced("none can run here:", node.NoImages))
	fields.field("Note", agentAge(node))
	return joinSet("\n", fields.String(), nodeWindows(node.Windows), failures(node.Failures), lacks(node.Lacks), attributes(node.Attributes), devices(node.Devices), providers(node.Providers))
}

func attributes(all schema.Attributes) string {
	rows := table{{"ATTRIBUTE", "VALUE"}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		rows.add(string(name), all[name])
	}
	return rows.String()
}

func devices(list []api.Device) string {
	if len(list) == 0 {
		return ""
	}
	rows := table{{"DEVICE", "INDEX", "ID", "STATE", "ALLOCATED", "JOBS", "MEASURED", "REASON"}}
	for _, device := range list {
		var jobs []string
		for _, id := range device.Jobs {
			jobs = append(jobs, id.String())
		}
		rows.add(string(device.Type), strconv.Itoa(device.Index), string(device.ID), stateOf(device).word,
			strconv.FormatFloat(device.Allocated, 'g', 3, 64), strings.Join(jobs, ","), measured(device), deviceNote(device))
	}
	return rows.withoutBlank("MEASURED").String()
}
