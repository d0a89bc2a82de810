package necve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/providers/internal/script"
)

const maxLineNotes = 5

func (p *provider) askScript(ctx context.Context) (providers.Facts, error) {
	path, notes := p.findScript()
	if path == "" && len(p.known) > 0 {
		return providers.Facts{}, errors.New(strings.Join(notes, "; "))
	} else if path == "" {
		return providers.Facts{Notes: notes}, nil
	}
	output, err := script.Run(ctx, path, nil, nil)
	if err != nil {
		return providers.Facts{}, err
	}
	facts, err := p.parse(string(output))
	if err != nil {
		return providers.Facts{}, fmt.Errorf("%s: %w", path, err)
	}
	if len(facts.Devices) == 0 {
		facts.Notes = append(facts.Notes, path+" lists no Vector Engine")
	}
	facts.Notes = append(notes, facts.Notes...)
	return facts, nil
}

// findScript returns the first candidate that is an executable file, or "", and what it passed over.
func (p *provider) findScript() (path string, notes []string) {
	if path := os.Getenv("NEC_VE_GET_SCRIPT_PATH"); isExecutable(path) {
		return path, nil
	} else if path != "" {
		notes = append(notes, fmt.Sprintf("NEC_VE_GET_SCRIPT_PATH is %.200q, which is not an executable file", path))
	}
	name := cmp.Or(os.Getenv("NEC_VE_GET_SCRIPT_NAME"), "nec-ve-get.py")
	dirs := []string{filepath.Join(p.root, "usr/bin"), filepath.Join(p.root, "bin"), filepath.Join(p.root, "opt/nec/ve/bin")}
	if home := os.Getenv("HADOOP_COMMON_HOME"); home != "" {
		dirs = slices.Insert(dirs, 0, filepath.Join(home, "sbin/DevicePluginScript"))
	}
	for _, dir := range dirs {
		if path := filepath.Join(dir, name); isExecutable(path) {
			return path, notes
		}
	}
	return "", append(notes, fmt.Sprintf("no executable %s is in %s, and NEC_USE_UDEV is not true", name, strings.Join(dirs, ", ")))
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// parse skips a malformed line, unless it may be what is left of a known device's.
func (p *provider) parse(output string) (providers.Facts, error) {
	var facts providers.Facts
	for line := range strings.Lines(output) {
		text := strings.TrimSpace(line)
		if text == "" {
			continue
		}
		if !strings.HasSuffix(line, "\n") {
			return facts, fmt.Errorf("its output is cut off: no line break follows %.100q", text)
		}
		if device, err := p.parseLine(text); err == nil {
			facts.Devices = append(facts.Devices, device)
		} else if len(facts.Notes) < maxLineNotes {
			facts.Notes = append(facts.Notes, fmt.Sprintf("the line %.80q is skipped: %v", text, err))
		}
	}
	for _, id := range p.known {
		if len(facts.Notes) > 0 && !slices.ContainsFunc(facts.Devices, func(device providers.Device) bool { return device.ID == id }) {
			return facts, fmt.Errorf("device %s is missing, and %s", id, facts.Notes[0])
		}
	}
	return facts, nil
}

func (p *provider) parseLine(line string) (providers.Device, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(line, ",") {
		key, value, _ := strings.Cut(field, "=")
		key = strings.TrimSpace(key)
		if _, repeated := fields[key]; repeated && key == "id" {
			return providers.Device{}, errors.New("it has two ids")
		}
		fields[key] = strings.TrimSpace(value)
	}
	for _, key := range []string{"id", "dev", "state", "busId", "major", "minor"} {
		if fields[key] == "" {
			return providers.Device{}, fmt.Errorf("it has no %s", key)
		}
	}
	number, numberOK := parseNumber(fields["id"])
	major, majorOK := parseNumber(fields["major"])
	minor, minorOK := parseNumber(fields["minor"])
	if !numberOK || !majorOK || !minorOK {
		return providers.Device{}, errors.New("id, major and minor must be whole numbers")
	}
	if path := fields["dev"]; !filepath.IsAbs(path) || claim.Text(path) != path {
		return providers.Device{}, errors.New("dev must be an absolute path")
	}
	device := newDevice(number, fields["dev"])
	device.Major, device.Minor, device.BusID = &major, &minor, claim.Text(fields["busId"])
	device.NUMANode = numaNode(filepath.Join(p.root, "sys/bus/pci/devices", filepath.Base(device.BusID)))
	setState(&device, fields["state"])
	return device, nil
}
