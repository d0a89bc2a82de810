package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Validate returns the first reason why the node cannot join a cluster, or nil.
func (n *Node) Validate() error {
	if err := CheckName(n.Name); err != nil {
		return fmt.Errorf("node: %w", err)
	}
	err := cmp.Or(n.checkTexts(), n.checkResources(), checkAttributes(n.Attributes), n.checkDevices(), n.checkLinks(), n.BusyPorts.check())
	if err != nil {
		return fmt.Errorf("node %s: %w", n.Name, err)
	}
	return nil
}

func (n *Node) checkTexts() error {
	if n.Address != "" && !isWord(n.Address, ",") {
		return fmt.Errorf("%.80q is not a host name or an IP address", n.Address)
	}
	if err := checkText(n.Unavailable, maxTextBytes); err != nil {
		return fmt.Errorf("in the reason why it is unavailable, %w", err)
	}
	return nil
}

func (n *Node) checkResources() error {
	for _, resource := range n.Resources.Resources() {
		if resource != CPU && resource != Memory {
			return fmt.Errorf("its resources are cpu and memory, and %.80q belongs among its devices", resource)
		}
		if quantity, most := n.Resources[resource], resource.largestOnNode(); quantity < 0 || quantity > most {
			return fmt.Errorf("%s must be from 0 to %s, not %s", resource, resource.Format(most), resource.Format(quantity))
		}
	}
	return nil
}

func (n *Node) checkDevices() error {
	if len(n.Devices) > maxNodeDevices {
		return fmt.Errorf("it has %d devices, and the limit is %d", len(n.Devices), maxNodeDevices)
	}
	finished := make(map[Resource]bool)
	ids := make(map[DeviceID]bool)
	for position, device := range n.Devices {
		if err := device.check(); err != nil {
			return err
		}
		if position > 0 {
			previous := n.Devices[position-1]
			switch {
			case previous.Type != device.Type:
				finished[previous.Type] = true
				clear(ids)
			case previous.Index == device.Index:
				return fmt.Errorf("two %s devices have the index %d", device.Type, device.Index)
			}
			if finished[device.Type] || previous.Type == device.Type && previous.Index > device.Index {
				return errors.New("its devices are not ordered by type and then by index")
			}
		}
		if ids[device.ID] {
			return fmt.Errorf("two %s devices have the id %q", device.Type, device.ID)
		}
		ids[device.ID] = true
	}
	return nil
}

func (d Device) check() error {
	if d.Type != GPU {
		if err := CheckDeviceType(d.Type); err != nil {
			return err
		}
	}
	switch {
	case !isWord(string(d.ID), ","):
		return fmt.Errorf("%.80q is not a device id: write up to %d printable characters, with no space or comma", d.ID, MaxNameBytes)
	case d.Index < 0 || d.Index > maxDeviceIndex:
		return fmt.Errorf("the index of device %s must be from 0 to %d, not %d", d.ID, maxDeviceIndex, d.Index)
	case d.NUMANode != nil && (*d.NUMANode < 0 || *d.NUMANode > maxDeviceIndex):
		return fmt.Errorf("the NUMA node of device %s must be from 0 to %d, not %d", d.ID, maxDeviceIndex, *d.NUMANode)
	}
	if err := checkText(d.Reason, maxTextBytes); err != nil {
		return fmt.Errorf("in the reason of device %s, %w", d.ID, err)
	}
	return nil
}

func (n *Node) checkLinks() error {
	const maxLink = LinkNVLink + 1000
	gpus := 0
	for _, device := range n.Devices {
		if device.Type == GPU {
			gpus++
		}
	}
	if gpus > maxNodeGPUs {
		return fmt.Errorf("it has %d GPUs, and the limit is %d", gpus, maxNodeGPUs)
	}
	if len(n.GPULinks) > 0 && len(n.GPULinks) != gpus || slices.ContainsFunc(n.GPULinks, func(row []Link) bool { return len(row) != gpus }) {
		return fmt.Errorf("its GPU links need a row and a column for each of its %d GPUs", gpus)
	}
	for from, row := range n.GPULinks {
		for to, link := range row {
			if link < LinkUnknown || link > maxLink || link != n.GPULinks[to][from] {
				return fmt.Errorf("the link between GPUs %d and %d must be from 0 to %d, and the same both ways", from, to, maxLink)
			}
		}
	}
	return nil
}
