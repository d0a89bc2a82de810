package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

const groupsColumn = "gpu_groups"

// addLinks joins the GPUs of each island by NVLink, on a NUMA node of their own.
func (f *fleet) addLinks(node *schema.Node, cell string) error {
	gpus := slices.IndexFunc(node.Devices, func(device schema.Device) bool { return device.Type != schema.GPU })
	if gpus < 0 {
		gpus = len(node.Devices)
	}
	if f.links += gpus * gpus; f.links > maxFleetLinks {
		return fmt.Errorf("a fleet has at most %d links between GPUs", maxFleetLinks)
	}
	islands, err := parseIslands(cell, gpus)
	if err != nil {
		return err
	}
	for from, island := range islands {
		links := make([]schema.Link, gpus)
		for to, other := range islands {
			if other != island {
				links[to] = schema.LinkAcrossSockets
			} else if to != from {
				links[to] = schema.LinkNVLink
			}
		}
		node.GPULinks, node.Devices[from].NUMANode = append(node.GPULinks, links), new(island)
	}
	return nil
}

// parseIslands reads "0-3 4-7" or "0,2 1,3", and returns each GPU's island. A GPU in none is one by itself.
func parseIslands(cell string, gpus int) ([]int, error) {
	islands, groups := slices.Repeat([]int{-1}, gpus), strings.Fields(cell)
	for island, group := range groups {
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
				if islands[index] >= 0 {
					return nil, fmt.Errorf("GPU %d is named twice, and can be in only one group", index)
				}
				islands[index] = island
			}
		}
	}
	next := len(groups)
	for index, island := range islands {
		if island < 0 {
			islands[index], next = next, next+1
		}
	}
	return islands, nil
}
