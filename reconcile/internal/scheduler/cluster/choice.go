package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Choice is the GPUs that one variant of a job takes.
type Choice struct {
	// Rank is its place among the job's variants. Those with a lower Preference come first, and the job likes those with the same alike.
	Rank, Preference int
	// types has one for each role.
	types []schema.GPUTypeName
	// axis is that of the first role's type.
	axis vector.Axis
	// part and mebibytes are set for a job that asks only for GPU memory: it takes that part of a card of that size.
	part      schema.Quantity
	mebibytes int64
}

// maxChoices bounds the variants of a job with roles. Beyond that, all its roles get one type.
const maxChoices = 64

// choicesFor returns those that today's nodes offer, the best first. It is nil if the job's charge is the same everywhere.
func (c *Cluster) choicesFor(spec *schema.JobSpec) (choices []Choice) {
	switch {
	case spec.SizesItsGPU():
		choices = c.partsFor(spec)
	case len(c.Spec.GPUTypes) == 0 || !spec.UsesGPUs():
		return nil
	case len(spec.Roles)+len(spec.GPUTypes) == 0:
		return c.cards.ofAnyType
	default:
		choices = c.typesFor(spec)
	}
	slices.SortStableFunc(choices, func(a, b Choice) int { return cmp.Compare(a.Preference, b.Preference) })
	return choices
}

// preferenceFor returns the place of a type in a job's list, or false if the job does not take it.
func preferenceFor(spec *schema.JobSpec, name schema.GPUTypeName) (int, bool) {
	place := slices.Index(spec.GPUTypes, name)
	return max(place, 0), place >= 0 || len(spec.GPUTypes) == 0
}

// partsFor has one choice for each card that is large enough. A card that is not shared is taken whole, as a last resort.
// A gang may add larger cards of the same model to those of its choice, so it tries the largest first.
func (c *Cluster) partsFor(spec *schema.JobSpec) (choices []Choice) {
	steps := len(c.cards.known) + 1
	for index, known := range c.cards.known {
		preference, isTaken := preferenceFor(spec, known.gpuType)
		memory := schema.Quantity(known.mebibytes << 20)
		if !isTaken || memory < spec.GPUMemory {
			continue
		}
		choice := Choice{Preference: preference * steps, types: []schema.GPUTypeName{known.gpuType}, part: spec.PartOfCard(memory), mebibytes: known.mebibytes}
		switch {
		case !known.isShared:
			choice.Preference += steps - 1
			choice.part = schema.Whole
		case spec.IsGang():
			choice.Preference += len(c.cards.known) - 1 - index
		}
		choices = append(choices, choice)
	}
	return choices
}

// typesFor has one choice for each way to give the roles with GPUs a type.
func (c *Cluster) typesFor(spec *schema.JobSpec) []Choice {
	var types []schema.GPUTypeName
	for _, name := range c.cards.types() {
		if _, isTaken := preferenceFor(spec, name); isTaken {
			types = append(types, name)
		}
	}
	choices, isFirst := []Choice{{}}, true
	for _, group := range spec.TaskGroups() {
		var longer []Choice
		hasGPUs := len(spec.Roles) == 0 || group.Spec.Resources[schema.GPU] > 0
		for _, choice := range choices {
			options := types
			if !hasGPUs {
				options = []schema.GPUTypeName{""}
			} else if !isFirst && len(choices)*len(types) > maxChoices {
				options = []schema.GPUTypeName{cmp.Or(choice.types...)}
			}
			for _, name := range options {
				preference, _ := preferenceFor(spec, name)
				names := append(slices.Clip(choice.types), name)
				longer = append(longer, Choice{Preference: choice.Preference + preference, types: names, axis: c.Axes.OfType(names[0])})
			}
		}
		choices, isFirst = longer, isFirst && !hasGPUs
	}
	return choices
}

// leastOf returns what a job is charged at least, whatever it chooses.
func leastOf(choices []Choice) Choice {
	if len(choices) == 0 {
		return Choice{}
	}
	return Choice{part: slices.MinFunc(choices, func(a, b Choice) int { return cmp.Compare(a.part, b.part) }).part}
}

// placements returns what a job's gpu_types and gpu_memory require of the nodes of a class that has GPUs.
func (choice Choice) placements(spec *schema.JobSpec, class *Class) (placements []schema.Placement) {
	if class.Need()[vector.GPU] == 0 {
		return nil
	}
	require := func(attribute schema.AttributeName, operator schema.Operator, operands ...schema.Operand) {
		placements = append(placements, schema.Placement{Require: &schema.Condition{Operator: operator, Attribute: attribute, Operands: operands}})
	}
	number := func(value int64) schema.Operand {
		return schema.Operand{Kind: schema.NumberOperand, Text: strconv.FormatInt(value, 10)}
	}
	if len(spec.GPUTypes) > 0 && choice.types == nil { // A variant's need says the same.
		var names []schema.Operand
		for _, name := range spec.GPUTypes {
			names = append(names, schema.Operand{Kind: schema.TextOperand, Text: string(name)})
		}
		require(schema.GPUTypeAttribute, schema.Contains, names...)
	}
	switch {
	case choice.mebibytes > 0 && spec.IsGang():
		require(schema.GPUMemoryAttribute, schema.GreaterOrEqual, number(choice.mebibytes))
	case choice.mebibytes > 0:
		require(schema.GPUMemoryAttribute, schema.Equal, number(choice.mebibytes))
	case spec.GPUMemory > 0:
		require(schema.GPUMemoryAttribute, schema.GreaterOrEqual, number((int64(spec.GPUMemory)+1<<20-1)>>20))
	}
	return placements
}

// Describe names the GPUs, as in "h100" or "cards of 24GiB".
func (choice Choice) Describe() string {
	var names []string
	for _, name := range choice.types {
		if name != "" {
			names = append(names, string(name))
		}
	}
	if choice.mebibytes == 0 {
		return strings.Join(names, " and ")
	}
	return strings.Join(append(names, "cards of", schema.Memory.Format(schema.Quantity(choice.mebibytes<<20))), " ")
}
