package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

const groupsColumn = "gpu_groups"

// gpusOf returns the part of a node's devices that is its GPUs, which come first.
func gpusOf(node *schema.Node) []schema.Device {
	if end := slices.IndexFunc(node.Devices, func(device schema.Device) bool { return device.Type != schema.GPU }); end >= 0 {
		return node.Devices[:end]
	}
	return node.Devices
}

// addIslands joins the GPUs of each island by NVLink, on a NUMA node of their own.
func (f *fleet) addIslands(node *schema.Node, cell string) error {
	return f.addGroups(node, cell, schema.LinkNVLink)
}

// addNUMANodes puts the GPUs on other NUMA nodes than their islands, whose links stay.
func (f *fleet) addNUMANodes(node *schema.Node, cell string) error {
	return f.addGroups(node, cell, schema.LinkNUMANode)
}

// addGroups makes each group a NUMA node, whose GPUs are joined by that link or a closer one.
func (f *fleet) addGroups(node *schema.Node, cell string, within schema.Link) error {
	gpus := gpusOf(node)
	groups, err := parseGroups(cell, len(gpus))
	if err != nil {
		return err
	}
	if node.GPULinks == nil {
		if f.links += len(gpus) * len(gpus); f.links > maxFleetLinks {
			return fmt.Errorf("a fleet has at most %d links between GPUs", maxFleetLinks)
		}
		for range gpus {
			node.GPULinks = append(node.GPULinks, make([]schema.Link, len(gpus)))
		}
	}
	next := len(strings.Fields(cell))
	for from := range groups {
		if groups[from] < 0 { // A GPU in no group is one by itself.
			groups[from], next = next, next+1
		}
		gpus[from].NUMANode = new(groups[from])
		for to := range from {
			link := max(node.GPULinks[from][to], schema.LinkAcrossSockets)
			if groups[to] == groups[from] {
				link = max(link, within)
			}
			node.GPULinks[from][to], node.GPULinks[to][from] = link, link
		}
	}
	return nil
}

func (*fleet) markUnhealthy(node *schema.Node, cell string) error {
	gpus := gpusOf(node)
	groups, err := parseGroups(cell, len(gpus))
	for index, group := range groups {
		if group >= 0 {
			gpus[index].Healthy, gpus[index].Reason = false, "unhealthy in the fleet's file"
		}
	}
	return err
}

func (*fleet) setIDs(node *schema.Node, cell string) error {
	gpus, ids := gpusOf(node), strings.Fields(cell)
	if len(ids) != len(gpus) {
		return fmt.Errorf("there are %d ids, and gpu is %d: give one for each GPU, or leave the cell empty", len(ids), len(gpus))
	}
	for index, id := range ids {
		gpus[index].ID = schema.DeviceID(id)
	}
	return nil
}

// parseGroups reads "0-3 4-7" or "0,2 1,3", and returns each GPU's group, or -1.
func parseGroups(cell string, gpus int) ([]int, error) {
	groups := slices.Repeat([]int{-1}, gpus)
	for number, group := range indexWords(cell) {
		for span := range strings.SplitSeq(group, ",") {
			from, to, isRange := strings.Cut(span, "-")
			if !isRange {
				to = from
			}
			first, firstErr := strconv.ParseUint(from, 10, 16)
			last, lastErr := strconv.ParseUint(to, 10, 16)
			if firstErr != nil || lastErr != nil || first > last {
				return nil, fmt.Errorf(`%.40q is not a group of GPU indexes: write groups such as "0-3 4-7" or "0,2 1,3"`, group)
			}
			if int(last) >= gpus {
				return nil, fmt.Errorf("there is no GPU %d: the node has %d, counted from 0", last, gpus)
			}
			for index := first; index <= last; index++ {
				if groups[index] >= 0 {
					return nil, fmt.Errorf("GPU %d is named twice, and can be in only one group", index)
				}
				groups[index] = number
			}
		}
	}
	return groups, nil
}
