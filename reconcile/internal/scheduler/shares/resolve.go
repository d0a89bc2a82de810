package shares

import (
	"math/bits"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Basis says what a guarantee is measured against.
type Basis int

const (
	// Present takes percentages of the capacity that is in service.
	Present Basis = iota
	// Installed also counts the nodes that are lost or drained, and the devices that have failed.
	Installed
	// Backed is Present, except that children who overdraw their parent's guarantee divide it in proportion.
	// It is what they can keep from queues outside that parent.
	Backed
)

// HasCapacity reports whether these are the capacities that SetCapacity was last given.
func (t *Tree) HasCapacity(present, installed vector.Vector) bool {
	for axis := range t.axes {
		if present[axis] != t.Root.guarantees[Present][axis] || max(installed[axis], present[axis]) != t.Root.guarantees[Installed][axis] {
			return false
		}
	}
	return true
}

// IsReduced reports whether some of what is installed is out of service.
func (t *Tree) IsReduced() bool {
	return !slices.Equal(t.Root.guarantees[Present], t.Root.guarantees[Installed])
}

// SetCapacity resolves every guarantee and limit anew.
func (t *Tree) SetCapacity(present, installed vector.Vector) {
	copy(t.Root.guarantees[Present], present)
	copy(t.Root.Ceiling, present)
	t.whole = t.axes.Untyped(present)
	for axis := range t.axes {
		t.Root.Limit[axis] = vector.Unlimited
		// The tasks on a drained node count as present, and can hold more than it now offers.
		t.Root.guarantees[Installed][axis] = max(installed[axis], present[axis])
		t.Root.guarantees[Backed][axis] = vector.Unlimited
	}
	t.Root.resolveChildren()
}

func (a *Account) resolveChildren() {
	for _, child := range a.Children {
		child.Overdrawn = nil
	}
	for axis, resource := range a.tree.axes {
		isOverdrawn := a.divide(Present, axis)
		a.divide(Installed, axis)
		a.back(axis)
		for _, child := range a.Children {
			child.resolveLimit(axis)
			if isOverdrawn && child.Guarantee[axis] > 0 {
				child.Overdrawn = append(child.Overdrawn, resource)
			}
		}
	}
	for _, child := range a.Children {
		child.resolve()
	}
}

// resolve lets the children of a suspended account keep their guarantees among themselves.
func (a *Account) resolve() {
	if a.isSuspended {
		clear(a.guarantees[Backed])
	}
	a.resolveChildren()
	if a.isSuspended {
		clear(a.guarantees[Present])
		clear(a.guarantees[Installed])
	}
	a.hasTyped = slices.ContainsFunc(a.Guarantee[vector.GPU+1:a.tree.firstDevice], func(guarantee schema.Quantity) bool { return guarantee > 0 })
	a.measure()
}

// divide resolves the children's guarantees. An amount stands as it is written. Percentages are of the
// account's own guarantee, and shrink in proportion if the amounts leave too little of that.
func (a *Account) divide(basis Basis, axis vector.Axis) (isOverdrawn bool) {
	resource, whole := a.tree.axes[axis], a.guarantees[basis][axis]
	var amounts, parts schema.Quantity
	for _, child := range a.Children {
		portion, _ := child.declared.Guarantee.Portion(resource)
		amounts = addCapped(amounts, portion.Quantity)
		parts = addCapped(parts, partOf(whole, portion.Percent))
	}
	for _, child := range a.Children {
		portion, _ := child.declared.Guarantee.Portion(resource)
		child.guarantees[basis][axis] = portion.Quantity + shrink(partOf(whole, portion.Percent), parts, max(whole-amounts, 0))
	}
	return addCapped(amounts, parts) > whole
}

// back resolves the children's guarantees on the basis Backed.
func (a *Account) back(axis vector.Axis) {
	var promised schema.Quantity
	for _, child := range a.Children {
		promised = addCapped(promised, child.Guarantee[axis])
	}
	for _, child := range a.Children {
		child.guarantees[Backed][axis] = shrink(child.Guarantee[axis], promised, a.guarantees[Backed][axis])
	}
}

func (a *Account) resolveLimit(axis vector.Axis) {
	a.Limit[axis] = vector.Unlimited
	a.Ceiling[axis] = a.Parent.Ceiling[axis]
	if limit, isLimited := a.declared.Limit.Portion(a.tree.axes[axis]); isLimited {
		a.Limit[axis] = limit.Of(a.Parent.Ceiling[axis])
		a.Ceiling[axis] = a.Limit[axis]
	}
}

func addCapped(a, b schema.Quantity) schema.Quantity { return a + min(b, vector.Unlimited-a) }

// partOf rounds down, but like shrink never to 0.
func partOf(whole schema.Quantity, percent schema.Percent) schema.Quantity {
	if whole == 0 || percent == 0 {
		return 0
	}
	return max(percent.Of(whole), 1)
}

// shrink returns one part of a total, after the total has been fitted into what is available.
// It never turns a part into 0, which would say that the guarantee is not about that resource.
func shrink(part, total, available schema.Quantity) schema.Quantity {
	if part == 0 || total <= available {
		return part
	}
	high, low := bits.Mul64(uint64(part), uint64(available))
	quotient, _ := bits.Div64(high, low, uint64(total))
	return max(schema.Quantity(quotient), 1)
}
