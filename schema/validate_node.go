package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

const (
	maxDeviceXids    = 256
	maxNodeProviders = 256
	maxProviderNotes = 32
)

// Validate returns the first reason why the node cannot join a cluster, or nil.
func (n *Node) Validate() error {
	if err := CheckName(n.Name); err != nil {
		return fmt.Errorf("node: %w", err)
	}
	err := cmp.Or(n.checkTexts(), n.checkResources(), checkAttributes(n.Attributes), n.checkDevices(), n.checkLinks(), n.BusyPorts.check(),
		n.checkOwnerless(), n.checkProviders(), n.Confinement.check(), n.checkImages())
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
	if err := cmp.Or(d.checkAddresses(), d.checkFaults()); err != nil {
		return fmt.Errorf("device %s: %w", d.ID, err)
	}
	return nil
}

func (d Device) checkAddresses() error {
	for _, number := range []*int{d.Major, d.Minor} {
		if number != nil && (*number < 0 || *number > maxDeviceIndex) {
			return fmt.Errorf("its major and minor numbers must be from 0 to %d, not %d", maxDeviceIndex, *number)
		}
	}
	for _, text := range []string{d.Group, d.BusID} {
		if text != "" && !isPrintable(text) {
			return fmt.Errorf("its group and its bus id are up to %d printable characters, and not %.80q", MaxNameBytes, text)
		}
	}
	if d.Path != "" && (!path.IsAbs(d.Path) || checkText(d.Path, maxTextBytes) != nil) {
		return fmt.Errorf("%.80q is not an absolute path", d.Path)
	}
	return nil
}

func (d Device) checkFaults() error {
	if d.Lost && d.Healthy {
		return errors.New("it cannot be both lost and healthy")
	}
	for position, xid := range d.Xids {
		if position >= maxDeviceXids || xid < 0 || xid > maxDeviceIndex || position > 0 && xid <= d.Xids[position-1] {
			return fmt.Errorf("its Xids are at most %d ascending numbers from 0 to %d", maxDeviceXids, maxDeviceIndex)
		}
	}
	return nil
}

func (n *Node) checkOwnerless() error {
	for _, id := range slices.Sorted(maps.Keys(n.OwnerlessMemory)) {
		if !slices.ContainsFunc(n.Devices, func(device Device) bool { return device.Type == GPU && device.ID == id }) {
			return fmt.Errorf("it has ownerless memory on %.80q, which is none of its GPUs", id)
		}
		if bytes := n.OwnerlessMemory[id]; bytes < 0 || bytes > maxNodeMemoryBytes {
			return fmt.Errorf("the ownerless memory of GPU %s must be from 0 to %s", id, Memory.Format(maxNodeMemoryBytes))
		}
	}
	return nil
}

func (n *Node) checkProviders() error {
	if len(n.Providers) > maxNodeProviders {
		return fmt.Errorf("it has %d providers, and the limit is %d", len(n.Providers), maxNodeProviders)
	}
	for position, provider := range n.Providers {
		switch {
		case !isPrintable(provider.Name):
			return fmt.Errorf("%.80q cannot name a provider: use 1 to %d bytes of printable text", provider.Name, MaxNameBytes)
		case position > 0 && provider.Name <= n.Providers[position-1].Name:
			return errors.New("its providers are not ordered by name")
		case len(provider.Notes) > maxProviderNotes:
			return fmt.Errorf("the provider %s has %d notes, and the limit is %d", provider.Name, len(provider.Notes), maxProviderNotes)
		}
		for _, text := range append([]string{provider.Error}, provider.Notes...) {
			if err := checkText(text, maxTextBytes); err != nil {
				return fmt.Errorf("in the status of the provider %s, %w", provider.Name, err)
			}
		}
	}
	return nil
}

func (n *Node) checkImages() error {
	if len(n.Images) > MaxNodeImages {
		return fmt.Errorf("it lists %d images, and the limit is %d", len(n.Images), MaxNodeImages)
	}
	if err := checkText(n.NoImages, maxTextBytes); err != nil {
		return fmt.Errorf("in the reason why it runs no images, %w", err)
	}
	return nil
}

func (c Confinement) check() error {
	if c != (Confinement{}) && !slices.Contains([]ConfinementMechanism{CgroupV2, CgroupV1, ProcessGroups}, c.Mechanism) {
		return fmt.Errorf("%.80q is not a mechanism of confinement", c.Mechanism)
	}
	if err := checkText(c.Reason, maxTextBytes); err != nil {
		return fmt.Errorf("in the reason why its tasks are not confined, %w", err)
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
