// Package vector holds amounts as integers at fixed positions, which is how the scheduler
// adds and compares them.
package vector

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// Axis is a resource's position in a Vector.
type Axis = int

// The axes of the built-in resources. The types of GPUs follow, and then the device types.
const (
	CPU Axis = iota
	Memory
	GPU
)

// Unlimited stands in a Vector of limits for a resource that has none.
const Unlimited schema.Quantity = math.MaxInt64

// Axes names the resource at each position.
type Axes []schema.Resource

// NewAxes returns the resources that a configuration hands out.
func NewAxes(spec *schema.Spec) Axes {
	axes := Axes{schema.CPU, schema.Memory, schema.GPU}
	for _, name := range spec.GPUTypeNames() {
		axes = append(axes, name.Resource())
	}
	return append(axes, slices.Sorted(maps.Keys(spec.DeviceTypes))...)
}

// FirstDevice returns the axis of the first device type. Those between GPU and that are typed:
// each counts again the GPUs of one type.
func (a Axes) FirstDevice() Axis {
	axis := GPU + 1
	for axis < len(a) && a[axis].IsTyped() {
		axis++
	}
	return axis
}

// OfType returns the axis that counts the GPUs of one type. In a cluster without types the name is
// empty, and the axis is GPU itself: a caller that copies v[GPU] to the axis then changes nothing.
func (a Axes) OfType(name schema.GPUTypeName) Axis {
	if name == "" {
		return GPU
	}
	return slices.Index(a, name.Resource())
}

// Untyped returns a copy of a vector that counts each GPU once.
func (a Axes) Untyped(v Vector) Vector {
	v = slices.Clone(v)
	clear(v[GPU+1 : a.FirstDevice()])
	return v
}

// Vector is a quantity for each of some Axes.
type Vector []schema.Quantity

// Zero returns a new vector of zeros.
func (a Axes) Zero() Vector { return make(Vector, len(a)) }

// Vector converts an amount. It leaves out resources that have no axis.
func (a Axes) Vector(amount schema.Amount) Vector {
	vector := a.Zero()
	for axis, resource := range a {
		vector[axis] = amount[resource]
	}
	return vector
}

// Amount converts a vector, less the quantities that equal omitted.
func (a Axes) Amount(vector Vector, omitted schema.Quantity) schema.Amount {
	amount := make(schema.Amount)
	for axis, quantity := range vector {
		if quantity != omitted {
			amount[a[axis]] = quantity
		}
	}
	return amount
}

// Key is equal only for equal vectors.
func (v Vector) Key() string {
	key := make([]byte, 0, 32)
	for _, quantity := range v {
		key = binary.AppendUvarint(key, uint64(quantity))
	}
	return string(key)
}

// Add adds other to v so many times. A negative number of times subtracts.
func (v Vector) Add(other Vector, times int) {
	for axis, quantity := range other {
		v[axis] += quantity * schema.Quantity(times)
	}
}

// Overlaps reports whether both vectors are above 0 on some axis.
func (v Vector) Overlaps(other Vector) bool {
	for axis, quantity := range other {
		if quantity > 0 && v[axis] > 0 {
			return true
		}
	}
	return false
}

// Only returns a new vector that is zero on all axes but one.
func (v Vector) Only(axis Axis) Vector {
	alone := make(Vector, len(v))
	alone[axis] = v[axis]
	return alone
}

// Scaled returns a new vector that is v so many times.
func (v Vector) Scaled(times int) Vector {
	product := make(Vector, len(v))
	product.Add(v, times)
	return product
}

// Overflow returns the first axis on which need asks for more than is left of limit after used.
func Overflow(used, need, limit Vector) (axis Axis, overflows bool) {
	for axis, quantity := range need {
		if quantity > 0 && quantity > limit[axis]-used[axis] {
			return axis, true
		}
	}
	return 0, false
}

// AddCapped adds other to v, and stops at Unlimited. Waiting jobs can ask for any amount.
func (v Vector) AddCapped(other Vector) {
	for axis, quantity := range other {
		v[axis] += min(quantity, Unlimited-v[axis])
	}
}

// RoundedDown keeps the three highest bits of a quantity, which loses less than a fifth.
func RoundedDown(quantity schema.Quantity) schema.Quantity {
	dropped := max(bits.Len64(uint64(quantity))-3, 0)
	return quantity >> dropped << dropped
}
