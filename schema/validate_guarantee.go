package schema

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// division is the tree of queues that divides the shared capacity, or one partition.
type division struct {
	*validator
	// argument leads to a queue's guarantee in this division.
	argument string
	children map[QueueName][]QueueName
	budgets  map[QueueName]Partition
	// blamed keeps "50%" of everything from being reported for each resource.
	blamed map[QueueName]bool
}

// extent is what the configuration alone shows of a guarantee or a limit: a quantity, a part
// of the capacity present, or, for a limit, the lesser of both. What it does not show is open.
type extent struct{ quantity, part Quantity }

const (
	open          Quantity = math.MaxInt64
	wholeCapacity Quantity = 1_000_000_000_000
)

func (e extent) times(percent Percent) extent {
	if e.quantity != open {
		e.quantity = percent.Of(e.quantity)
	}
	if e.part != open {
		e.part = percent.Of(e.part)
	}
	return e
}

func (v *validator) guarantees() {
	if len(v.spec.DeviceTypes) > maxDeviceTypes || len(v.spec.GPUTypes) > maxGPUTypes {
		return
	}
	shared := v.newDivision("guarantee")
	partitions := make(map[PoolName]*division)
	for _, name := range slices.Sorted(maps.Keys(v.spec.Queues)) {
		queue, lineage := v.queues[name], v.lineage(name)
		if name == "" || lineage == nil {
			continue
		}
		shared.add(name, queue.Parent, Partition{Guarantee: queue.Guarantee, Limit: queue.Limit})
		for pool, partition := range queue.Partitions {
			if partitions[pool] == nil {
				partitions[pool] = v.newDivision("partition." + string(pool) + ".guarantee")
			}
			partitions[pool].add(name, v.nearestNaming(pool, lineage[1:]), partition)
		}
	}
	resources := append([]Resource{CPU, Memory, GPU}, slices.Sorted(maps.Keys(v.spec.DeviceTypes))...)
	for _, name := range slices.Sorted(maps.Keys(v.spec.GPUTypes)) {
		resources = append(resources, name.Resource())
	}
	everything := extent{quantity: open, part: wholeCapacity}
	for _, tree := range append(slices.Collect(maps.Values(partitions)), shared) {
		for _, resource := range resources {
			tree.descend(resource, "", everything, everything)
		}
	}
}

func (v *validator) nearestNaming(pool PoolName, ancestors []QueueName) QueueName {
	for _, name := range ancestors {
		if _, named := v.queues[name].Partitions[pool]; named {
			return name
		}
	}
	return ""
}

func (v *validator) newDivision(argument string) *division {
	return &division{v, argument, map[QueueName][]QueueName{}, map[QueueName]Partition{}, map[QueueName]bool{}}
}

func (d *division) add(name, parent QueueName, budgets Partition) {
	d.children[parent] = append(d.children[parent], name)
	d.budgets[name] = budgets
}

// descend checks the queues below parent, which has this guarantee and this limit.
func (d *division) descend(resource Resource, parent QueueName, guarantee, limit extent) {
	var promised Portion
	overdrawn := false
	for _, name := range d.children[parent] {
		portion, _ := d.budgets[name].Guarantee.Portion(resource)
		own, ownLimit := guaranteeExtent(portion, guarantee), limitExtent(d.budgets[name].Limit, resource, limit)
		promised = Portion{min(promised.Quantity+portion.Quantity, 2*maxMemoryBytes), promised.Percent + portion.Percent}
		switch {
		case portion.Quantity > 0 && guarantee.quantity == 0:
			d.blame(name, resource, "Guarantee without a source", "%s is guaranteed %s, but its parent %s is guaranteed none. Give the parent a guarantee that covers its children's.",
				queueAddress(name), resource.describe(portion.Quantity), queueAddress(parent))
		case !overdrawn && exceeds(promised, guarantee):
			overdrawn = true
			d.blame(name, resource, "Guarantees do not add up", "%s Lower one of them%s.", d.promises(resource, parent, guarantee), orRaise(parent))
		case own.quantity != open && own.quantity > ownLimit.quantity && (guarantee.quantity == open || guarantee.quantity <= limit.quantity):
			d.blame(name, resource, "Guarantee above the limit", "%s is guaranteed %s, but its own limit or an ancestor's allows only %s. Lower the guarantee or raise the limit.",
				queueAddress(name), resource.describe(own.quantity), resource.Format(ownLimit.quantity))
		case portion.Quantity > 0 && portion.Quantity > d.widerLimit(name, resource):
			d.blame(name, resource, "Guarantee above the limit", "%s is guaranteed %s, but a total_limit or a limit on all GPUs allows only %s. Lower the guarantee or raise the limit.",
				queueAddress(name), resource.describe(portion.Quantity), resource.Format(d.widerLimit(name, resource)))
		case own.part != open && own.part > ownLimit.part && guarantee.part <= limit.part:
			d.blame(name, resource, "Guarantee above the limit", "%s is guaranteed %s of the capacity, but its own limit or an ancestor's allows only %s. Lower the guarantee or raise the limit.",
				queueAddress(name), partAsPercent(own.part), partAsPercent(ownLimit.part))
		}
		d.descend(resource, name, own, ownLimit)
	}
}

// widerLimit returns the least quantity among the limits that count a queue's use of a resource together
// with other use: the total limits, and for the GPUs of one type, the limits on all GPUs.
func (d *division) widerLimit(name QueueName, resource Resource) Quantity {
	least := open
	tighten := func(limit Budget, resource Resource) {
		if portion, named := limit.Portion(resource); named && portion.Percent == 0 {
			least = min(least, portion.Quantity)
		}
	}
	for _, above := range d.lineage(name) {
		tighten(d.queues[above].TotalLimit, resource)
		if resource.IsTyped() {
			tighten(d.queues[above].TotalLimit, GPU)
			tighten(d.budgets[above].Limit, GPU)
		}
	}
	return least
}

func guaranteeExtent(portion Portion, parent extent) extent {
	if portion.Percent != 0 {
		return parent.times(portion.Percent)
	}
	return extent{quantity: portion.Quantity, part: open}
}

func limitExtent(limit Budget, resource Resource, parent extent) extent {
	portion, named := limit.Portion(resource)
	switch {
	case !named:
		return parent
	case portion.Percent != 0:
		return parent.times(portion.Percent)
	case portion.Quantity == 0:
		return extent{}
	}
	return extent{quantity: min(portion.Quantity, parent.quantity), part: parent.part}
}

func exceeds(promised Portion, guarantee extent) bool {
	switch {
	case promised.Percent > Everything:
		return true
	case guarantee.quantity == open:
		return promised.Percent == Everything && promised.Quantity > 0
	}
	return guarantee.quantity > 0 && promised.Of(guarantee.quantity) > guarantee.quantity
}

func partAsPercent(part Quantity) Percent {
	return Percent(part / (wholeCapacity / Quantity(Everything)))
}

func orRaise(parent QueueName) string {
	if parent == "" {
		return ""
	}
	return ", or raise the parent's"
}

// promises lists what the children of parent are guaranteed.
func (d *division) promises(resource Resource, parent QueueName, guarantee extent) string {
	const mostListed = 8
	var parts []string
	for _, name := range d.children[parent] {
		if portion, _ := d.budgets[name].Guarantee.Portion(resource); portion.Percent != 0 {
			parts = append(parts, queueAddress(name)+" "+portion.Percent.String())
		} else if portion.Quantity != 0 {
			parts = append(parts, queueAddress(name)+" "+resource.Format(portion.Quantity))
		}
	}
	if len(parts) > mostListed {
		parts = append(parts[:mostListed], fmt.Sprintf("and %d more", len(parts)-mostListed))
	}
	source := "all the " + string(resource) + " there is"
	if parent != "" {
		source = "all the " + string(resource) + " of " + queueAddress(parent)
	}
	if guarantee.quantity != open && guarantee.quantity != 0 {
		source = "the " + resource.describe(guarantee.quantity) + " of " + queueAddress(parent)
	}
	return "These guarantees come to more than " + source + ": " + strings.Join(parts, ", ") + "."
}

func (d *division) blame(name QueueName, resource Resource, summary, format string, values ...any) {
	at := d.at(QueueBlock, string(name)).in(d.argument)
	if d.budgets[name].Guarantee.All == nil {
		at = at.in(string(resource))
	} else if d.blamed[name] {
		return
	}
	d.blamed[name] = true
	at.report(summary, format, values...)
}
