package yarn

import (
	"maps"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// size is how much of one resource a setting stands for. The zero value is unset.
type size struct {
	kind  sizeKind
	value float64
}

type sizeKind int

const (
	unset sizeKind = iota
	// absolute counts as schema.Quantity does.
	absolute
	// relative is a part of some whole, from 0 to 1.
	relative
	weighted
)

var everything = size{relative, 1}

// almostAll is the most that percentages may come to beside amounts, of a whole that is unknown.
const almostAll = 0.9999

// noise is far above the error of floating point, and far below what a percentage can tell apart.
const noise = 1e-9

func (s size) times(factor float64) size { return size{s.kind, s.value * factor} }

// sizes has a size for each resource. That of anyResource holds for those that it does not name.
type sizes map[schema.Resource]size

const anyResource schema.Resource = ""

func (s sizes) of(resource schema.Resource) size {
	if named, found := s[resource]; found {
		return named
	}
	return s[anyResource]
}

// resources returns the built-in resources and the device types that are known so far.
func (im *importer) resources() []schema.Resource {
	return append([]schema.Resource{schema.Memory, schema.CPU, schema.GPU}, slices.Sorted(maps.Keys(im.spec.DeviceTypes))...)
}

// rounding says which way a size goes when the language cannot write it. Guarantees go down, so
// that they add up. Limits go up, so that they allow all that YARN does.
type rounding func(float64) float64

func down(number float64) float64 { return math.Floor(number + 1e-6) }

func up(number float64) float64 { return math.Ceil(number - 1e-6) }

// percentOf reports whether the percentage stands for exactly that part, as "33.3333%" does for a third.
func percentOf(part float64, round rounding) (percent schema.Percent, isExact bool) {
	const whole = 1 << 50
	part = min(part, 1)
	if percent = schema.Percent(down(part * float64(schema.Everything))); math.Abs(float64(percent.Of(whole))/whole-part) < noise {
		return percent, true
	}
	return schema.Percent(round(part * float64(schema.Everything))), false
}

// largestQuantity is the most that an amount can hold.
func largestQuantity(resource schema.Resource) float64 {
	if resource == schema.Memory {
		return 1 << 60
	}
	return 1e8 * float64(resource.Unit())
}

// quantityOf rounds to a whole MiB, a whole device or a thousandth of a core.
func quantityOf(resource schema.Resource, value float64, round rounding) schema.Quantity {
	step := 1.0
	switch resource {
	case schema.Memory:
		step = mebibyte
	case schema.GPU:
		step = float64(schema.Whole)
	}
	return schema.Quantity(round(min(value, largestQuantity(resource))/step) * step)
}

// budget writes one percentage where every resource has the same.
func (im *importer) budget(given sizes, round rounding) schema.Budget {
	resources, each := im.resources(), map[schema.Resource]schema.Portion{}
	isUniform := true
	for _, resource := range resources {
		part := given.of(resource)
		switch part.kind {
		case absolute:
			each[resource] = schema.Portion{Quantity: quantityOf(resource, part.value, round)}
		case relative:
			percent, _ := percentOf(part.value, round)
			each[resource] = schema.Portion{Percent: percent}
		}
		isUniform = isUniform && part.kind == relative && each[resource] == each[resources[0]]
	}
	if isUniform {
		return schema.Budget{All: new(each[resources[0]].Percent)}
	}
	return schema.Budget{Each: each}
}

// sumOf adds up the sizes of one kind.
func sumOf(kind sizeKind, all []size) (sum float64) {
	for _, one := range all {
		if one.kind == kind {
			sum += one.value
		}
	}
	return sum
}

// weightOf keeps a weight within the language's range, and short.
func weightOf(weight float64) float64 { return min(max(math.Round(weight*1e6), 1), 1e12) / 1e6 }
