// Package claim checks what outside programs say about devices.
package claim

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxTextBytes  = 400
	maxValueBytes = 32 << 10
)

// Text returns a program's words as one short, printable line.
func Text(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(character rune) bool { return character == ' ' || !unicode.IsPrint(character) }), " ")
	if len(text) > maxTextBytes {
		text = text[:maxTextBytes] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

// Type says why a plugin may not offer a type of device, or returns nil.
func Type(name schema.Resource) error {
	if name == schema.GPU || strings.HasPrefix(string(name), "nvidia.com/gpu") || strings.HasPrefix(string(name), "nvidia.com/mig-") {
		return fmt.Errorf("%.80q is the nvidia provider's to offer, and a plugin would give each GPU out twice", name)
	}
	return schema.CheckDeviceType(name)
}

// Devices sorts devices of one type by index, and says why no node can have them, or returns nil.
func Devices(devices []providers.Device) error {
	slices.SortStableFunc(devices, func(a, b providers.Device) int { return cmp.Compare(a.Index, b.Index) })
	node := schema.Node{Name: "node"}
	for _, device := range devices {
		node.Devices = append(node.Devices, device.Device)
	}
	err := node.Validate()
	return cmp.Or(errors.Unwrap(err), err) // Without the made-up name.
}

// DeviceFile returns the numbers of the device file that path is, or links to.
func DeviceFile(path string) (major, minor int, err error) {
	if !filepath.IsAbs(path) || Text(path) != path {
		return 0, 0, fmt.Errorf("%.80q is not the absolute path of a device file", path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, 0, err
	}
	if info.Mode()&fs.ModeDevice == 0 {
		return 0, 0, fmt.Errorf("%s is not a device file", path)
	}
	return numbers(info)
}

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

const maxVariableBytes = 253

// reserved are the variables that say who a task is, or which code it loads.
var reserved = []string{
	"CUDA_VISIBLE_DEVICES", "MASTER_ADDR", "MASTER_PORT", "NODE_RANK",
	"HOME", "LOGNAME", "PATH", "SHELL", "USER", "BASH_ENV", "ENV", "GCONV_PATH", "GLIBC_TUNABLES",
}

// Variable says why a plugin may not set a variable for a task, or returns nil.
func Variable(name, value string) error {
	switch {
	case len(name) > maxVariableBytes || !variablePattern.MatchString(name):
		return fmt.Errorf("%.80q is not the name of a variable", name)
	case strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "CLUSTERCTL_") || slices.Contains(reserved, name):
		return fmt.Errorf("a plugin may not set %s", name)
	case len(value) > maxValueBytes || strings.ContainsRune(value, 0):
		return fmt.Errorf("the value of %s must be at most %d bytes, none of them zero", name, maxValueBytes)
	}
	return nil
}
