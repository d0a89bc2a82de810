package makeroom

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// precision is how many leading bits of CPU and memory are kept when a need is rounded down.
// Requests differ in those two without end, and in GPUs and devices hardly at all.
type precision int

const (
	// anyAmount keeps only whether there is some.
	anyAmount  precision = 0
	withinHalf precision = 1
	// withinFifth rounds 100 down to 96.
	withinFifth precision = 3
	exactly     precision = 64
)

func (p precision) round(quantity schema.Quantity) schema.Quantity {
	if p == anyAmount {
		return min(quantity, 1)
	}
	dropped := max(bits.Len64(uint64(quantity))-int(p), 0)
	return quantity >> dropped << dropped
}

// rounded returns a new vector that is no larger than need.
func (p precision) rounded(need vector.Vector) vector.Vector {
	need = slices.Clone(need)
	need[vector.CPU] = p.round(need[vector.CPU])
	need[vector.Memory] = p.round(need[vector.Memory])
	return need
}

// needKey is a need as a map key.
type needKey struct {
	cpu, memory, gpu schema.Quantity
	// asGPU is the first later axis with the same quantity as the GPUs, which is that of their type if they have one.
	// It keeps most needs from being spelt out in devices.
	asGPU   int
	devices string
}

// key is equal for needs that are rounded to the same.
func (p precision) key(need vector.Vector) needKey {
	key := needKey{cpu: p.round(need[vector.CPU]), memory: p.round(need[vector.Memory]), gpu: need[vector.GPU]}
	var spelt []byte
	for axis := vector.GPU + 1; axis < len(need); axis++ {
		switch quantity := need[axis]; {
		case quantity == 0:
		case quantity == key.gpu && key.asGPU == 0:
			key.asGPU = axis
		default:
			spelt = binary.AppendUvarint(binary.AppendUvarint(spelt, uint64(axis)), uint64(quantity))
		}
	}
	key.devices = string(spelt)
	return key
}
