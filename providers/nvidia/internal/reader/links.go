//go:build linux && cgo

package reader

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/clusterctl/clusterctl/schema"
)

// linksLast is how long links are trusted: they take hundreds of calls to read, and rarely change.
const linksLast = time.Minute

var pcieLevels = map[nvml.GpuTopologyLevel]schema.Link{
	nvml.TOPOLOGY_INTERNAL:   schema.LinkOneSwitch,
	nvml.TOPOLOGY_SINGLE:     schema.LinkOneSwitch,
	nvml.TOPOLOGY_MULTIPLE:   schema.LinkSeveralSwitches,
	nvml.TOPOLOGY_HOSTBRIDGE: schema.LinkHostBridge,
	nvml.TOPOLOGY_NODE:       schema.LinkNUMANode,
	nvml.TOPOLOGY_SYSTEM:     schema.LinkAcrossSockets,
}

type linkCache struct {
	readAt time.Time
	byGPU  map[schema.DeviceID]Links
}

// fill sets each GPU's links. A call that fails here says nothing of a GPU's health, since it
// may be the far end that fails.
func (c *linkCache) fill(probes []*probe) {
	isNew := func(p *probe) bool { _, known := c.byGPU[p.UUID]; return !known }
	if time.Since(c.readAt) > linksLast || slices.ContainsFunc(probes, isNew) {
		c.readAt, c.byGPU = time.Now(), make(map[schema.DeviceID]Links)
		for _, p := range probes {
			links := readNVLinks(p.handle)
			links.PCIe = readPCIe(p, probes)
			c.byGPU[p.UUID] = links
		}
	}
	for _, p := range probes {
		p.Links = c.byGPU[p.UUID]
	}
}

func readNVLinks(device nvml.Device) Links {
	links := Links{ToBus: make(map[string]int)}
	if !has("nvmlDeviceGetNvLinkState", "nvmlDeviceGetNvLinkRemotePciInfo") {
		return links
	}
	knowsTypes := has("nvmlDeviceGetNvLinkRemoteDeviceType")
	for link := range nvml.NVLINK_MAX_LINKS {
		if state, code := device.GetNvLinkState(link); code != nvml.SUCCESS || state != nvml.FEATURE_ENABLED {
			continue
		}
		if knowsTypes {
			if kind, code := device.GetNvLinkRemoteDeviceType(link); code == nvml.SUCCESS && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
				links.ToSwitches++
				continue
			}
		}
		if pci, code := device.GetNvLinkRemotePciInfo(link); code == nvml.SUCCESS {
			links.ToBus[busID(pci)]++
		}
	}
	return links
}

func readPCIe(from *probe, probes []*probe) map[schema.DeviceID]schema.Link {
	if !has("nvmlDeviceGetTopologyCommonAncestor") {
		return nil
	}
	levels := make(map[schema.DeviceID]schema.Link)
	for _, to := range probes {
		if to == from {
			continue
		}
		if level, code := from.handle.GetTopologyCommonAncestor(to.handle); code == nvml.SUCCESS {
			levels[to.UUID] = pcieLevels[level]
		}
	}
	return levels
}
