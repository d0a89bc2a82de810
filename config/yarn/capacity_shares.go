package yarn

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// capacityTolerance is how far from the whole YARN lets percentages add up.
const capacityTolerance = 0.0005

// readShares turns capacities into guarantees, limits, weights and user limits.
func (im *importer) readShares() {
	labels := im.declareLabels()
	if len(im.refusals) > 0 || !im.copy(im.queues[0].at, len(im.queues)*len(labels)) {
		return
	}
	for _, q := range im.queues {
		for _, name := range im.accessibleLabels(q, labels) {
			q.shares[name] = im.readShare(q, name)
		}
	}
	// Three device types are as much work again as the built-in resources.
	if len(im.refusals) > 0 || !im.copy(im.queues[0].at, len(im.queues)*len(labels)*len(im.spec.DeviceTypes)/3) {
		return
	}
	for _, name := range labels {
		im.sumAmounts(name)
		im.queues[0].setPartition(name, schema.Budget{All: new(schema.Everything)}, schema.Budget{})
		for _, q := range im.queues {
			im.divide(q, name)
		}
	}
	for _, q := range im.queues {
		if !q.isLeaf() {
			im.weigh(q, labels)
		} else if !q.standsForChildren {
			im.readUserLimit(q, labels)
		}
	}
	if slices.ContainsFunc(im.queues, func(q *queue) bool { return !q.UserLimit.IsZero() }) {
		im.note(im.queues[0].at, "each user_limit is the queue's capacity times its user-limit-factor, which is 1 by default. "+
			"As in YARN, one task may take a user past it. YARN also starts one for a user who is exactly at the limit")
	}
}

func (im *importer) readShare(q *queue, name label) *share {
	own := &share{minimumAt: im.queueProperty(q, name.key("capacity")), maximumAt: im.queueProperty(q, name.key("maximum-capacity"))}
	own.minimum, _ = read(im, own.minimumAt, func(value string) (sizes, error) { return im.parseCapacity(own.minimumAt, value) })
	own.maximum, _ = read(im, own.maximumAt, func(value string) (sizes, error) {
		if number, err := parseNumber(value); err == nil && number == -1 {
			return nil, nil
		}
		return withoutWeights(im.parseCapacity(own.maximumAt, value))
	})
	if q.parent != nil {
		im.dropIgnoredCores(own.minimumAt, own.minimum)
		im.dropIgnoredCores(own.maximumAt, own.maximum)
		im.checkZeroMaximum(own)
		own.guarantee, own.ceiling = sizes{}, sizes{}
		return own
	}
	for at, given := range map[*setting]sizes{own.minimumAt: own.minimum, own.maximumAt: own.maximum} {
		if len(given) > 0 && given[anyResource] != everything && given[anyResource].kind != weighted {
			im.note(at, "the root has everything here, so this is left out. If it narrows the queues below it in YARN, lower their guarantees or limits to match")
		}
	}
	return &share{guarantee: sizes{anyResource: everything}, ceiling: sizes{anyResource: everything}}
}

// dropIgnoredCores removes a capacity's amount of cores if the calculator does not look at it.
func (im *importer) dropIgnoredCores(at *setting, given sizes) {
	if im.countsOnlyMemory && given[schema.CPU].kind == absolute {
		delete(given, schema.CPU)
		im.note(at, ignoredCores)
	}
}

// checkZeroMaximum drops the zeros that do not bind in YARN, since every task here needs memory and cores.
func (im *importer) checkZeroMaximum(own *share) {
	none := size{absolute, 0}
	switch memory, cores := own.maximum[schema.Memory], own.maximum[schema.CPU]; {
	case memory == none && cores.value == 0:
		im.note(own.maximumAt, "YARN takes a maximum of no memory and no cores for none at all, so there is no limit")
		own.maximum = nil
	case memory == none || cores == none:
		im.note(own.maximumAt, startsNothing)
	}
}

const startsNothing = "it allows no memory or no cores, so the queue starts nothing: remove the 0 from its limit if that was meant as no limit"

// parseCapacity reads "25", "2w" or "[memory=10240,vcores=50%]".
func (im *importer) parseCapacity(at *setting, value string) (sizes, error) {
	if strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") {
		return im.parsePairs(at, value[1:len(value)-1])
	}
	part, err := parseShare(value)
	return sizes{anyResource: part}, err
}

// minimums returns the capacities of a queue's children, with zeros for those without access.
func (q *queue) minimums(name label, resource schema.Resource) []size {
	minimums := make([]size, len(q.children))
	for index, child := range q.children {
		if own := child.shares[name]; own != nil {
			minimums[index] = own.minimum.of(resource)
		}
	}
	return minimums
}

// sumAmounts gives a parent without a capacity the sum of its children's amounts.
func (im *importer) sumAmounts(name label) {
	resources := im.resources()
	for _, q := range slices.Backward(im.queues[1:]) {
		for _, resource := range resources {
			own := q.shares[name]
			if sum := sumOf(absolute, q.minimums(name, resource)); sum > 0 && own.minimum.of(resource).kind == unset {
				if own.minimum == nil {
					own.minimum = sizes{}
				}
				own.minimum[resource] = size{absolute, sum}
			}
		}
	}
}

// divide resolves the shares of a queue's children, given its own.
func (im *importer) divide(parent *queue, name label) {
	whole := parent.shares[name]
	if whole == nil || parent.isLeaf() {
		return
	}
	resources := im.resources()
	parts := make(map[schema.Resource][]size, len(resources))
	for _, resource := range resources {
		parts[resource] = im.partsOf(parent, name, resource)
	}
	for index, child := range parent.children {
		own := child.shares[name]
		if own == nil {
			if parent.name != "" { // Its parent's block would admit it.
				child.setPartition(name, schema.Budget{}, schema.Budget{All: new(schema.Percent(0))})
			}
			continue
		}
		guarantee, limit := sizes{}, sizes{}
		for _, resource := range resources {
			guarantee[resource] = parts[resource][index]
			own.guarantee[resource] = resolve(guarantee[resource], whole.guarantee.of(resource))
			own.ceiling[resource] = whole.ceiling.of(resource)
			if most := own.maximum.of(resource); most.kind != unset && most != everything {
				limit[resource], own.ceiling[resource] = most, resolve(most, whole.ceiling.of(resource))
			}
			// Whether a weight comes to more than the maximum depends on the siblings, so it is no mistake.
			wanted := own.guarantee[resource]
			if allowed := own.withinCeiling(resource, wanted); allowed.value < wanted.value-noise && own.minimum.of(resource).kind == weighted {
				own.guarantee[resource], guarantee[resource] = allowed, guarantee[resource].times(allowed.value/wanted.value)
				im.note(own.minimumAt, "this weight comes to more than the queue's maximum, so its guarantee is lowered to that")
			}
		}
		child.setPartition(name, im.budget(guarantee, down), im.budget(limit, up))
	}
}

// resolve returns what a part of a whole comes to.
func resolve(part, whole size) size {
	if part.kind == relative {
		return whole.times(part.value)
	}
	return part
}

// partsOf returns each child's amount of a resource, or its part of the parent's guarantee.
// Amounts come first, percentages are of what they leave, and weights divide the rest.
func (im *importer) partsOf(parent *queue, name label, resource schema.Resource) []size {
	parts, whole := parent.minimums(name, resource), parent.shares[name].guarantee.of(resource)
	amounts, percentages, weights := sumOf(absolute, parts), sumOf(relative, parts), sumOf(weighted, parts)
	at, left := im.queueProperty(parent, "queues"), 1.0
	switch {
	case percentages > 1+capacityTolerance:
		im.refuse(at, "the capacities of these queues%s add up to %.6g%%, and YARN too allows only 100%%", name.where(), 100*percentages)
	case amounts > 0 && percentages+weights > 0 && whole.kind == absolute:
		left = max(0, 1-amounts/max(whole.value, 1))
	case amounts > 0 && percentages+weights > 0:
		left = almostAll
		im.note(at, "YARN serves the amounts among these capacities%s first, and divides the rest. Here percentages are of the whole, "+
			"and shrink only if the amounts leave too little: write them all as amounts, or all as percentages", name.where())
	case percentages > 0 && percentages < 1-capacityTolerance && weights == 0:
		im.note(at, "the capacities of these queues%s add up to only %.6g%%, and the rest is guaranteed to none", name.where(), 100*percentages)
	}
	for index, part := range parts {
		switch part.kind {
		case relative:
			parts[index] = part.times(left / max(percentages, 1))
		case weighted:
			parts[index] = size{relative, left * max(0, 1-percentages) * part.value / cmp.Or(weights, 1)}
		default:
			continue
		}
		if _, isExact := percentOf(parts[index].value, down); !isExact && left != almostAll {
			im.note(at, "the guarantees of these queues%s are rounded down to a millionth, which can leave one just short of a whole GPU", name.where())
		}
	}
	return parts
}

func (l label) where() string {
	if l == noLabel {
		return ""
	}
	return " for the label " + string(l)
}

// weigh makes a queue's children share idle room in proportion to their capacities, as YARN does.
func (im *importer) weigh(parent *queue, labels []label) {
	measures := im.resources()
	if by := im.spec.Cluster.ShareBy; by != schema.Dominant {
		measures = append([]schema.Resource{by}, measures...)
	}
	for _, resource := range measures {
		if weights := parent.weights(resource); weights != nil {
			isEqual := slices.Min(weights) == slices.Max(weights)
			for index, child := range parent.children {
				if !isEqual {
					child.Weight = weightOf(weights[index])
				}
			}
			break
		}
	}
	if im.spec.Cluster.ShareBy != schema.Dominant {
		measures = measures[:1]
	}
	for _, name := range labels {
		if slices.ContainsFunc(measures, func(resource schema.Resource) bool { return !parent.isProportional(name, resource) }) {
			im.note(im.queueProperty(parent, "queues"), "beyond their guarantees these queues share by one weight each, which cannot follow all of their capacities%s", name.where())
		}
	}
}

// weights returns the children's capacities in one unit, or nil if they have none in common.
func (q *queue) weights(resource schema.Resource) []float64 {
	given, resolved := q.minimums(noLabel, resource), make([]size, len(q.children))
	for index, child := range q.children {
		resolved[index] = child.shares[noLabel].guarantee.of(resource)
	}
	units := map[sizeKind]float64{absolute: float64(resource.Unit()), relative: 0.01, weighted: 1}
	if resource == schema.Memory {
		units[absolute] = 1024 * mebibyte
	}
	for _, candidates := range [][]size{given, resolved} {
		weights, kinds := make([]float64, len(candidates)), map[sizeKind]bool{}
		for index, candidate := range candidates {
			if candidate.value > 0 {
				weights[index], kinds[candidate.kind] = candidate.value/units[candidate.kind], true
			}
		}
		if len(kinds) == 1 {
			return weights
		}
	}
	return nil
}

// isProportional reports whether the children's guarantees stand to each other as their weights do.
func (q *queue) isProportional(name label, resource schema.Resource) bool {
	var first size
	for _, child := range q.children {
		if own := child.shares[name]; own != nil && own.guarantee.of(resource).value > 0 {
			each := own.guarantee.of(resource).times(1 / child.Weight)
			if first = cmp.Or(first, each); each.kind != first.kind || math.Abs(each.value/first.value-1) > 0.001 {
				return false
			}
		}
	}
	return true
}
