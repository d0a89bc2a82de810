package render

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/clusterctl/clusterctl/schema"
)

// A fleet always has the first columns, then its device types and attributes, then those of the others that a node needs.
var (
	fleetColumns     = []string{"name", "cpu", "memory", "gpu", "gpu_groups"}
	rareFleetColumns = []string{"gpu_numa", "gpu_unhealthy", "more_attributes", "gpu_ids"}
)

// mostAttributeColumns keeps a fleet whose nodes each have attributes of their own within a file's limit on columns.
const mostAttributeColumns = 256

// fleetCaveats is what a fleet's file does not say exactly, and how to tell the nodes that it concerns.
var fleetCaveats = []struct {
	concerns func(node *schema.Node) bool
	text     string
}{
	{func(node *schema.Node) bool { return node.Drain != nil }, "drained by an operator, but in the file as taking work"},
	{func(node *schema.Node) bool {
		return slices.ContainsFunc(node.Devices, func(device schema.Device) bool { return !device.Healthy })
	}, "a device is faulty now, so a replay never hands it out"},
	{func(node *schema.Node) bool {
		gpus := gpusOf(node)
		return len(gpus) > 0 && gpus[len(gpus)-1].Index != len(gpus)-1
	}, "the indexes of the GPUs have gaps, and the file numbers them anew from 0"},
	{hasSparseIsland, "NVLink joins some GPUs only through others, and the file joins them directly"},
}

// FleetCSV returns nodes as simulate and --simulated-nodes read them, and warns of what it cannot say.
// It leaves out lost nodes, unless there are no others.
func FleetCSV(nodes []schema.Node) (content string, warnings []string) {
	isLost := func(node *schema.Node) bool { return node.Lost }
	if lost := namesOf(nodes, isLost); len(lost) < len(nodes) {
		warnings = caveat("node", lost, "lost, and left out")
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node schema.Node) bool { return node.Lost })
	} else {
		warnings = caveat("node", lost, "lost, but in the file as taking work")
	}
	var sheet csvSheet
	attributeColumns := make(map[string]bool)
	for index := range nodes {
		node := &nodes[index]
		cells := gpuCells(node)
		cells["name"] = csvName(node.Name)
		addAttributeCells(cells, node.Attributes, attributeColumns)
		sheet.add(cells, hardwareOf(node))
	}
	for _, each := range fleetCaveats {
		warnings = append(warnings, caveat("node", namesOf(nodes, each.concerns), each.text)...)
	}
	return sheet.csv(fleetColumns, append(slices.Sorted(maps.Keys(attributeColumns)), rareFleetColumns...)), warnings
}

func namesOf(nodes []schema.Node, concerns func(*schema.Node) bool) (names []string) {
	for index := range nodes {
		if concerns(&nodes[index]) {
			names = append(names, string(nodes[index].Name))
		}
	}
	return names
}

// hardwareOf counts a faulty GPU, so that the others keep their indexes, and no other faulty device.
func hardwareOf(node *schema.Node) schema.Amount {
	has := schema.Amount{}
	maps.Copy(has, node.Resources)
	for _, device := range node.Devices {
		if device.Healthy || device.Type == schema.GPU {
			has[device.Type] += device.Type.Unit()
		}
	}
	return has
}

// addAttributeCells writes as JSON the attributes that would not come back from a column as they are.
func addAttributeCells(cells csvCells, attributes schema.Attributes, columns map[string]bool) {
	others := schema.Attributes{}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		column, value := string(name), attributes[name]
		isPlain := value != "" && value == strings.TrimSpace(value) && !strings.ContainsFunc(value, func(character rune) bool { return !unicode.IsPrint(character) })
		if isPlain && (columns[column] || len(columns) < mostAttributeColumns && canNameColumn(column)) {
			cells[column], columns[column] = csvText(value), true
		} else {
			others[name] = value
		}
	}
	if len(others) > 0 {
		cells["more_attributes"] = csvJSON(others)
	}
}

func canNameColumn(name string) bool {
	return schema.CheckName(name) == nil && name == strings.ToLower(name) && !slices.Contains(fleetColumns, name) && !slices.Contains(rareFleetColumns, name)
}

func gpusOf(node *schema.Node) []schema.Device {
	return slices.DeleteFunc(slices.Clone(node.Devices), func(device schema.Device) bool { return device.Type != schema.GPU })
}

func gpuCells(node *schema.Node) csvCells {
	gpus := gpusOf(node)
	var unhealthy []int
	var ids []schema.DeviceID
	for position, gpu := range gpus {
		if ids = append(ids, gpu.ID); !gpu.Healthy {
			unhealthy = append(unhealthy, position)
		}
	}
	cells := csvCells{"gpu_groups": groupWords(islandsOf(node)), "gpu_unhealthy": spans(unhealthy)}
	numa := groupWords(connected(len(gpus), func(a, b int) bool {
		return gpus[a].NUMANode != nil && gpus[b].NUMANode != nil && *gpus[a].NUMANode == *gpus[b].NUMANode
	}))
	if numa != cells["gpu_groups"] {
		if cells["gpu_numa"] = numa; numa == "" {
			cells["gpu_numa"] = "0" // GPU 0 is by itself, as is each that the cell leaves out.
		}
	}
	if !node.Simulated { // A gpu_policy may name them.
		cells["gpu_ids"] = csvText(joinTexts(ids, " "))
	}
	return cells
}

func islandsOf(node *schema.Node) [][]int {
	return connected(len(node.GPULinks), func(a, b int) bool { return node.GPULinks[a][b] >= schema.LinkNVLink })
}

func hasSparseIsland(node *schema.Node) bool {
	for _, island := range islandsOf(node) {
		for position, from := range island {
			if slices.ContainsFunc(island[:position], func(to int) bool { return node.GPULinks[from][to] < schema.LinkNVLink }) {
				return true
			}
		}
	}
	return false
}

// connected returns each set of several GPUs that reach each other, in ascending order.
func connected(gpus int, joined func(a, b int) bool) (groups [][]int) {
	seen := make([]bool, gpus)
	for first := range gpus {
		if seen[first] {
			continue
		}
		group := []int{first}
		for reached := 0; reached < len(group); reached++ {
			for other := first + 1; other < gpus; other++ {
				if !seen[other] && joined(group[reached], other) {
					group, seen[other] = append(group, other), true
				}
			}
		}
		if slices.Sort(group); len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

func groupWords(groups [][]int) string {
	words := make([]string, len(groups))
	for index, group := range groups {
		words[index] = spans(group)
	}
	return strings.Join(words, " ")
}
