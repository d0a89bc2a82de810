package necve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
)

// states are the values of os_state, in order.
var states = []string{"ONLINE", "OFFLINE", "INITIALIZING", "TERMINATING"}

func (p *provider) readDeviceFiles() (providers.Facts, error) {
	var facts providers.Facts
	dir := filepath.Join(p.root, "dev")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return facts, err
	}
	for _, entry := range entries {
		suffix, isSlot := strings.CutPrefix(entry.Name(), "veslot")
		slot, isNumber := parseNumber(suffix)
		if !isSlot || !isNumber {
			continue
		}
		if device, err := p.readSlot(slot, filepath.Join(dir, entry.Name())); err != nil {
			facts.Notes = append(facts.Notes, fmt.Sprintf("slot %d is passed over: %v", slot, err))
		} else {
			facts.Devices = append(facts.Devices, device)
		}
	}
	if len(facts.Devices) == 0 {
		facts.Notes = append(facts.Notes, fmt.Sprintf("NEC_USE_UDEV is true, and no %s/veslot* leads to a device file", dir))
	}
	return facts, nil
}

func (p *provider) readSlot(slot int, link string) (providers.Device, error) {
	path, err := filepath.EvalSymlinks(link)
	if err != nil {
		return providers.Device{}, err
	}
	major, minor, err := claim.DeviceFile(path)
	if err != nil {
		return providers.Device{}, err
	}
	device := newDevice(slot, path)
	device.Major, device.Minor = &major, &minor
	folder := filepath.Join(p.root, "sys/dev/char", fmt.Sprintf("%d:%d", major, minor))
	if card, err := filepath.EvalSymlinks(filepath.Join(folder, "device")); err == nil {
		device.BusID, device.NUMANode = filepath.Base(card), numaNode(card)
	}
	if state, err := readState(filepath.Join(folder, "os_state")); err != nil {
		device.Reason = "its state is unknown: " + err.Error()
	} else {
		setState(&device, state)
	}
	return device, nil
}

// readState takes a digit or a raw byte.
func readState(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimSpace(string(content))
	for number, state := range states {
		if value == string(rune(number)) || value == string(rune('0'+number)) {
			return state, nil
		}
	}
	return "", fmt.Errorf("%s holds %.20q", path, value)
}

func setState(device *providers.Device, state string) {
	if device.Healthy = state == "ONLINE"; !device.Healthy {
		device.Reason = "its state is " + claim.Text(state)
	}
}
