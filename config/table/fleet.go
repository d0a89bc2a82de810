package table

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxNodes        = 100_000
	maxNodeDevices  = 1024
	maxFleetDevices = 2_000_000
	maxFleetLinks   = 50_000_000
)

// ReadFleet reads simulated nodes, which are valid and in the order of the file. The columns are
// those that docs/formats.md lists, and any other is an attribute. The filename serves only in errors.
func ReadFleet(filename string, r io.Reader) ([]schema.Node, error) {
	table, err := readSheet(filename, r, "name", maxNodes)
	if err != nil {
		return nil, err
	}
	f := &fleet{sheet: table, lines: make(map[schema.NodeName]int)}
	if err := f.classifyColumns(); err != nil {
		return nil, err
	}
	if len(f.rows) == 0 {
		return nil, f.errorAt(f.header, -1, "there is no node below the header")
	}
	nodes := make([]schema.Node, len(f.rows))
	for index, each := range f.rows {
		if nodes[index], err = f.node(each); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

type fleet struct {
	*sheet
	// resources are in the order of a node's devices.
	resources  []schema.Resource
	attributes []int
	// lines says where each node so far was read.
	lines          map[schema.NodeName]int
	devices, links int
}

// detailColumns are read after a node's resources and attributes, in this order.
var detailColumns = []detailColumn{
	{groupsColumn, (*fleet).addIslands}, {"gpu_numa", (*fleet).addNUMANodes}, {"gpu_unhealthy", (*fleet).markUnhealthy},
	{"gpu_ids", (*fleet).setIDs}, {"more_attributes", (*fleet).addAttributes},
}

type detailColumn struct {
	name string
	read func(f *fleet, node *schema.Node, cell string) error
}

func (f *fleet) classifyColumns() error {
	for column, cell := range f.header.cells {
		name := literal(cell)
		resource := schema.Resource(name)
		switch {
		case cell == "" || name == "name" || slices.ContainsFunc(detailColumns, func(detail detailColumn) bool { return detail.name == name }):
		case !resource.IsDeviceType() || f.holdsDevices(column):
			f.resources = append(f.resources, resource)
		default:
			if err := f.checkAttribute(name); err != nil {
				return f.errorAt(f.header, column, "%v", err)
			}
			f.attributes = append(f.attributes, column)
		}
	}
	if len(f.resources) == 0 {
		return f.errorAt(f.header, -1, "there is no column cpu, memory or gpu")
	}
	slices.SortFunc(f.resources, schema.Resource.Compare)
	return nil
}

// holdsDevices takes one count as the sign, so that a typo in another cell is refused and hides no device.
func (f *fleet) holdsDevices(column int) bool {
	name := f.header.cells[column]
	return namesDeviceType(name) && slices.ContainsFunc(f.rows, func(each row) bool {
		_, err := f.quantity(schema.Resource(literal(name)), literal(each.cells[column]))
		return err == nil
	})
}

var (
	discoveredAttributes = []string{"cpu_model", "gpu_model", "gpu_memory_mib", "gpu_driver"}
	// lookalikes gives, for a part of a name, the column that it suggests.
	lookalikes = [][2]string{{"cpu", "cpu"}, {"cores", "cpu"}, {"mem", "memory"}, {"gpu", "gpu"}, {"gpu-group", groupsColumn}, {"gpu_group", groupsColumn}, {"gpugroup", groupsColumn}}
)

// checkAttribute refuses a column that is probably a resource under another name, such as "gpus".
func (f *fleet) checkAttribute(name string) error {
	for _, lookalike := range lookalikes {
		part, meant := lookalike[0], lookalike[1]
		if strings.Contains(name, part) && f.column(meant) < 0 && !slices.Contains(discoveredAttributes, name) {
			return fmt.Errorf("this would be an attribute: rename it %q or, if it is meant as one, add an empty column %[1]q", meant)
		}
	}
	probe := schema.Node{Name: "any", Attributes: schema.Attributes{schema.AttributeName(name): ""}}
	return errors.Unwrap(probe.Validate())
}

func (f *fleet) node(each row) (schema.Node, error) {
	node := schema.Node{Simulated: true, Resources: schema.Amount{schema.CPU: 0, schema.Memory: 0}, Attributes: schema.Attributes{
		schema.OSAttribute: "linux", schema.ArchAttribute: "amd64", schema.KernelAttribute: "simulated", schema.CPUModelAttribute: "simulated",
	}}
	if err := f.name(&node, each); err != nil {
		return node, f.errorAt(each, f.column("name"), "%v", err)
	}
	for _, resource := range f.resources {
		if column := f.column(string(resource)); each.cells[column] != "" {
			if err := f.addResource(&node, resource, literal(each.cells[column])); err != nil {
				return node, f.errorAt(each, column, "%v", err)
			}
		}
	}
	for _, column := range f.attributes {
		if each.cells[column] != "" {
			node.Attributes[schema.AttributeName(literal(f.header.cells[column]))] = literal(each.cells[column])
		}
	}
	for _, detail := range detailColumns {
		if column := f.column(detail.name); column >= 0 && each.cells[column] != "" {
			if err := detail.read(f, &node, literal(each.cells[column])); err != nil {
				return node, f.errorAt(each, column, "%v", err)
			}
		}
	}
	if err := node.Validate(); err != nil {
		return node, f.errorAt(each, -1, "%v", err)
	}
	return node, nil
}

func (f *fleet) name(node *schema.Node, each row) error {
	cell := each.cells[f.column("name")]
	node.Name = schema.NodeName(literal(cell))
	if node.Name == "" {
		return errors.New("the cell is empty: name the node, or remove the row")
	}
	if line, taken := f.lines[node.Name]; taken {
		return fmt.Errorf("%s is also the name in row %d: rename or remove one", node.Name, line)
	}
	if namesSum(cell) {
		return fmt.Errorf("%q looks like a sum of other rows: remove the row, or rename the node", node.Name)
	}
	f.lines[node.Name] = each.line
	return schema.CheckName(node.Name)
}

// addAttributes reads those that no column can hold, and they win over the columns.
func (*fleet) addAttributes(node *schema.Node, cell string) error {
	attributes, err := parseJSON[schema.Attributes](cell, `{"Rack": "r1"}`)
	maps.Copy(node.Attributes, attributes)
	return err
}

func (f *fleet) addResource(node *schema.Node, resource schema.Resource, cell string) error {
	quantity, err := f.quantity(resource, cell)
	if err != nil {
		return err
	}
	if resource == schema.CPU || resource == schema.Memory {
		node.Resources[resource] = quantity
		return nil
	}
	if quantity%resource.Unit() != 0 || quantity/resource.Unit() > maxNodeDevices {
		return fmt.Errorf("a node has a whole number of them, up to %d, and %.40q is not one", maxNodeDevices, cell)
	}
	count := int(quantity / resource.Unit())
	if f.devices += count; f.devices > maxFleetDevices {
		return fmt.Errorf("a fleet has at most %d devices", maxFleetDevices)
	}
	for index := range count {
		node.Devices = append(node.Devices, schema.Device{Type: resource, ID: deviceID(node.Name, resource, index), Index: index, Healthy: true})
	}
	return nil
}

// deviceID returns an id in the form of a UUID, which is the same whenever the fleet is read.
func deviceID(node schema.NodeName, resource schema.Resource, index int) schema.DeviceID {
	sum, prefix := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", node, resource, index)), ""
	if resource == schema.GPU {
		prefix = "GPU-"
	}
	return schema.DeviceID(fmt.Sprintf("%s%x-%x-%x-%x-%x", prefix, sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}
