package schema

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Each kind of object has a name type of its own, so that one cannot stand in for another.
type (
	// QueueName names a queue.
	QueueName string
	// JobName names a job. A submitted job may have none.
	JobName string
	// NodeName names a node.
	NodeName string
	// PoolName names a node pool.
	PoolName string
	// PlacementName names a placement rule.
	PlacementName string
	// GPUPolicyName names a GPU policy.
	GPUPolicyName string
	// PortRangeName names a port range.
	PortRangeName string
	// PortName names one of a job's ports.
	PortName string
	// UserName names the account that a job runs as.
	UserName string
	// GroupName names a group of users. It has nothing to do with the groups of a node's accounts.
	GroupName string
	// Tag marks tasks for affinity rules.
	Tag string
	// AttributeName names an attribute of a node.
	AttributeName string
)

// MaxNameBytes is the length of the longest name, which is that of the longest host name.
const MaxNameBytes = 253

func isName(text string) bool {
	for index, c := range []byte(text) {
		isAlphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !isAlphanumeric && (index == 0 || c != '.' && c != '_' && c != '-') {
			return false
		}
	}
	return text != ""
}

// CheckName says why name cannot name an object, or returns nil.
func CheckName[Name ~string](name Name) error {
	if len(name) > MaxNameBytes {
		return fmt.Errorf("a name is at most %d bytes long, and this one has %d", MaxNameBytes, len(name))
	}
	if !isName(string(name)) {
		return fmt.Errorf(`%q is not a name: start with a letter or digit, and go on with letters, digits, ".", "_" and "-"`, name)
	}
	return nil
}

var deviceTypePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*/[A-Za-z0-9][A-Za-z0-9._-]*$`) })

// CheckDeviceType says why name cannot name a device type, or returns nil.
func CheckDeviceType(name Resource) error {
	if len(name) > MaxNameBytes || !deviceTypePattern().MatchString(string(name)) {
		return fmt.Errorf(`%.80q is not a device type: write the vendor's domain in lower case and a kind, such as "nec.com/ve"`, name)
	}
	return nil
}

// isPrintable reports whether text is 1 to MaxNameBytes bytes that a terminal shows as they are.
func isPrintable(text string) bool {
	return text != "" && len(text) <= MaxNameBytes && utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(character rune) bool { return !unicode.IsPrint(character) })
}

// isWord reports whether text is printable, and holds no space and none of the separators.
func isWord(text, separators string) bool {
	return isPrintable(text) && !strings.ContainsAny(text, " "+separators)
}

// CheckUserName says why name cannot name a user or a group, or returns nil.
func CheckUserName[Name UserName | GroupName](name Name) error {
	if !isWord(string(name), ":/,") || name[0] == '-' {
		return fmt.Errorf(`%.80q is not the name of a user or a group: write it without spaces, ":", "/", "," or a leading "-"`, name)
	}
	return nil
}

func checkAttributeName(name AttributeName) error {
	if !isPrintable(string(name)) || strings.TrimSpace(string(name)) != string(name) {
		return fmt.Errorf("%.80q is not an attribute's name: write 1 to %d bytes of printable text, with no space at either end", name, MaxNameBytes)
	}
	return nil
}

// BlockType is the type of a declared object, as a configuration spells it.
type BlockType string

// The types of declared objects.
const (
	ClusterBlock     BlockType = "cluster"
	DeviceTypeBlock  BlockType = "device_type"
	GPUTypeBlock     BlockType = "gpu_type"
	GPUPolicyBlock   BlockType = "gpu_policy"
	PortRangeBlock   BlockType = "port_range"
	NodePoolBlock    BlockType = "node_pool"
	NodeBlock        BlockType = "node"
	PlacementBlock   BlockType = "placement"
	GroupBlock       BlockType = "group"
	QueueBlock       BlockType = "queue"
	MaintenanceBlock BlockType = "maintenance"
	ReservationBlock BlockType = "reservation"
	JobBlock         BlockType = "job"
	MovedBlock       BlockType = "moved"
	RemovedBlock     BlockType = "removed"
)

// Address is the identity of a declared object. The cluster block has no name.
type Address struct {
	Type BlockType
	Name string
}

// String returns the address as a reference spells it, such as "queue.nlp".
func (a Address) String() string {
	if a.Name == "" {
		return string(a.Type)
	}
	return string(a.Type) + "." + a.Name
}

// MarshalText implements encoding.TextMarshaler, so that an address can be a key in JSON.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It does not check that there is such an object.
func (a *Address) UnmarshalText(text []byte) error {
	kind, name, _ := strings.Cut(string(text), ".")
	*a = Address{Type: BlockType(kind), Name: name}
	return nil
}
