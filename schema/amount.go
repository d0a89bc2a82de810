package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Resource is something that tasks use up: CPU, memory, GPUs or a device type.
type Resource string

// The built-in resources. Every other resource is a device type.
const (
	CPU    Resource = "cpu"
	Memory Resource = "memory"
	GPU    Resource = "gpu"
)

// Quantity counts a resource in its smallest unit: thousandths of a core or of a GPU,
// bytes of memory, whole devices.
type Quantity int64

// Whole is one core or one GPU.
const Whole Quantity = 1000

// The largest quantities that an amount can hold. Those of one node or task are far lower.
const (
	maxCount       = 100_000_000
	maxMemoryBytes = 1 << 60
)

// IsDeviceType reports whether r is neither built in, nor the GPUs of one type.
func (r Resource) IsDeviceType() bool { return r != CPU && r != Memory && r != GPU && !r.IsTyped() }

// Unit returns the quantity that the number 1 stands for.
func (r Resource) Unit() Quantity {
	if r == CPU || r == GPU || r.IsTyped() {
		return Whole
	}
	return 1
}

// Compare orders resources for display: cpu, memory, gpu, the types of GPUs, and then device types, each by name.
func (r Resource) Compare(other Resource) int {
	rank := func(r Resource) int {
		if r.IsTyped() {
			r = typedPrefix
		}
		return -slices.Index([]Resource{typedPrefix, GPU, Memory, CPU}, r)
	}
	return cmp.Or(cmp.Compare(rank(r), rank(other)), cmp.Compare(r, other))
}

// Parse reads a quantity of r as users write it: "0.5" for cores, "4GiB" for memory.
func (r Resource) Parse(text string) (Quantity, error) {
	text = strings.TrimSpace(text)
	if r == Memory {
		return parseMemory(text)
	}
	return r.parseNumber(text)
}

// Format writes a quantity of r so that Parse reads it back exactly.
func (r Resource) Format(quantity Quantity) string {
	if r == Memory {
		return formatMemory(quantity)
	}
	return r.formatNumber(quantity)
}

// parseNumber reads cores, GPUs, bytes or devices.
func (r Resource) parseNumber(text string) (Quantity, error) {
	scaled, exact, err := parseDecimal(text, int64(r.Unit()), int64(r.largest()))
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", r, err)
	case !exact && r.Unit() == Whole:
		return 0, fmt.Errorf("%s is counted to a thousandth, and %s is finer than that", r, text)
	case !exact:
		return 0, fmt.Errorf("%s is counted in whole numbers, and %s is not one", r, text)
	}
	return Quantity(scaled), nil
}

func (r Resource) formatNumber(quantity Quantity) string {
	return formatDecimal(int64(quantity), int64(r.Unit()))
}

const memoryPrefixes = "KMGTP"

var memoryPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([-+]?[0-9.]+)\s*(?:([KMGTP])I?B?|(B))?$`) })

// parseMemory takes every unit as binary, and rounds down to a byte.
func parseMemory(text string) (Quantity, error) {
	parts := memoryPattern().FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return 0, fmt.Errorf(`%.40q is not an amount of memory: write a number and one of B, KiB, MiB, GiB, TiB and PiB, such as "4GiB"`, text)
	}
	number, prefix, hasUnit := parts[1], parts[2], parts[2]+parts[3] != ""
	scale := int64(1)
	if prefix != "" {
		scale <<= 10 * (1 + strings.Index(memoryPrefixes, prefix))
	}
	bytes, exact, err := parseDecimal(number, scale, maxMemoryBytes)
	if err != nil {
		return 0, fmt.Errorf("memory %.40q: %w", text, err)
	}
	if !hasUnit && (bytes != 0 || !exact) {
		return 0, fmt.Errorf(`memory needs a unit: write "%sMiB" or "%sGiB"`, number, number)
	}
	if bytes == 0 && !exact {
		return 0, fmt.Errorf("memory %.40q is less than a byte", text)
	}
	return Quantity(bytes), nil
}

func formatMemory(bytes Quantity) string {
	if bytes == 0 {
		return "0"
	}
	unit := "B"
	for _, prefix := range memoryPrefixes {
		if bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, string(prefix)+"iB"
	}
	return strconv.FormatInt(int64(bytes), 10) + unit
}

// Amount is a quantity of each of several resources. In JSON it is an object of numbers:
// cpu in cores, memory in bytes, gpu in GPUs.
type Amount map[Resource]Quantity

// Resources returns the resources that the amount names, in display order.
func (a Amount) Resources() []Resource {
	resources := slices.AppendSeq(make([]Resource, 0, len(a)), maps.Keys(a))
	slices.SortFunc(resources, Resource.Compare)
	return resources
}

// String returns the amount as in "2 cpu, 4GiB memory".
func (a Amount) String() string {
	parts := make([]string, 0, len(a))
	for _, resource := range a.Resources() {
		parts = append(parts, resource.Format(a[resource])+" "+string(resource))
	}
	return strings.Join(parts, ", ")
}

// MarshalJSON implements json.Marshaler.
func (a Amount) MarshalJSON() ([]byte, error) {
	resources := slices.AppendSeq(make([]Resource, 0, 4), maps.Keys(a))
	slices.Sort(resources)
	text := append(make([]byte, 0, 64), '{')
	for index, resource := range resources {
		if index > 0 {
			text = append(text, ',')
		}
		if resource.IsDeviceType() || resource.IsTyped() {
			name, _ := json.Marshal(resource) // A text always encodes.
			text = append(text, name...)
		} else {
			text = strconv.AppendQuote(text, string(resource))
		}
		text = append(append(text, ':'), resource.formatNumber(a[resource])...)
	}
	return append(text, '}'), nil
}

// UnmarshalJSON implements json.Unmarshaler. An empty object gives a nil amount.
func (a *Amount) UnmarshalJSON(data []byte) error {
	if *a = builtInAmount(string(data)); *a != nil {
		return nil
	}
	var numbers map[Resource]json.Number
	if err := json.Unmarshal(data, &numbers); err != nil {
		return err
	}
	if len(numbers) > 0 {
		*a = make(Amount, len(numbers))
	}
	for resource, number := range numbers {
		quantity, err := resource.parseNumber(number.String())
		if err != nil {
			return err
		}
		(*a)[resource] = quantity
	}
	return nil
}

// builtInAmount reads what MarshalJSON writes for an amount of cpu, memory and gpu, of which a
// large store holds hundreds of thousands. For any other text it returns nil.
func builtInAmount(text string) Amount {
	if !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
		return nil
	}
	amount := Amount{}
	for member := range strings.SplitSeq(text[1:len(text)-1], ",") {
		name, number, _ := strings.Cut(member, ":")
		resource, isBuiltIn := builtInResources[name]
		if !isBuiltIn {
			return nil
		}
		quantity, err := resource.parseNumber(number)
		if err != nil {
			return nil
		}
		amount[resource] = quantity
	}
	return amount
}

var builtInResources = map[string]Resource{`"cpu"`: CPU, `"memory"`: Memory, `"gpu"`: GPU}
