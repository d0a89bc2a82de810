package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// maxAttributeWarnings is how many attributes get a warning of their own, and a search for the nearest name.
const maxAttributeWarnings = 10

type attributeSet map[schema.AttributeName]bool

func (s attributeSet) include(attributes schema.Attributes) {
	for name := range attributes {
		s[name] = true
	}
}

// attributeCheck gathers the uses of attributes that no node has.
type attributeCheck struct {
	// known holds what placement rules see. A pool's match sees only matchable, without what pools declare.
	known, matchable attributeSet
	// unknown is in the order of first use.
	unknown  []schema.AttributeName
	mistakes map[schema.AttributeName]*mistake
}

func unknownAttributes(trial *trial) []api.Warning {
	check, desired := newAttributeCheck(trial), trial.desired
	for _, name := range slices.Sorted(maps.Keys(desired.NodePools)) {
		check.note(addressOf(schema.NodePoolBlock, name), testedBy(desired.NodePools[name].Match), check.matchable)
	}
	for _, name := range slices.Sorted(maps.Keys(desired.GPUTypes)) {
		check.note(addressOf(schema.GPUTypeBlock, name), testedBy(desired.GPUTypes[name].Match), check.known)
	}
	for _, name := range slices.Sorted(maps.Keys(desired.Maintenance)) {
		check.note(addressOf(schema.MaintenanceBlock, name), testedBy(desired.Maintenance[name].Match), check.known)
	}
	for _, name := range slices.Sorted(maps.Keys(desired.Reservations)) {
		check.note(addressOf(schema.ReservationBlock, name), testedBy(desired.Reservations[name].Match), check.known)
	}
	for _, name := range slices.Sorted(maps.Keys(desired.Placements)) {
		check.note(addressOf(schema.PlacementBlock, name), usedBy(desired.Placements[name]), check.known)
	}
	for _, name := range slices.Sorted(maps.Keys(desired.Jobs)) {
		job := desired.Jobs[name]
		constraints := job.Constraints
		for _, role := range job.RoleNames() {
			constraints = slices.Concat(constraints, job.Roles[role].Constraints)
		}
		check.note(jobAddress(name), usedBy(constraints...), check.known)
	}
	var found []api.Warning
	own := min(len(check.unknown), maxAttributeWarnings)
	for _, name := range check.unknown[:own] {
		found = append(found, check.mistakes[name].warnings()...)
	}
	if rest := check.unknown[own:]; len(rest) > 0 {
		found = append(found, api.Warning{Address: check.mistakes[rest[0]].first.Address, Message: fmt.Sprintf(
			"it and other objects use %s that no node has: %s", counted(len(rest), "more attribute"), listed(rest))})
	}
	return found
}

func newAttributeCheck(trial *trial) *attributeCheck {
	// Real nodes lack the attribute simulated, and that is how a rule tells them.
	always := attributeSet{schema.NameAttribute: true, schema.SimulatedAttribute: true}
	check := &attributeCheck{known: always, matchable: maps.Clone(always), mistakes: map[schema.AttributeName]*mistake{}}
	for _, status := range trial.nodes() {
		check.known.include(status.Attributes)
		check.matchable.include(status.Node.Attributes)
		check.matchable.include(trial.desired.Nodes[status.Node.Name].Attributes)
	}
	return check
}

func (c *attributeCheck) note(user schema.Address, used []schema.AttributeName, visible attributeSet) {
	used = slices.DeleteFunc(used, func(name schema.AttributeName) bool { return visible[name] })
	slices.Sort(used)
	for _, name := range slices.Compact(used) {
		var message string
		if c.mistakes[name] == nil {
			c.unknown, c.mistakes[name] = append(c.unknown, name), new(mistake)
			message = c.describe(name, visible)
		}
		c.mistakes[name].add(user, message, "")
	}
}

func (c *attributeCheck) describe(name schema.AttributeName, visible attributeSet) string {
	message := "no node has the attribute " + schema.Quote(string(name))
	if c.known[name] {
		return message + " before it is in a pool, and match does not see what pools declare"
	}
	if len(c.unknown) <= maxAttributeWarnings {
		if nearest, found := schema.Nearest(name, maps.Keys(visible)); found {
			return fmt.Sprintf("%s (did you mean %s?)", message, schema.Quote(string(nearest)))
		}
	}
	return message
}

// usedBy returns the attributes that rules count on some node to have.
func usedBy(rules ...schema.Placement) (used []schema.AttributeName) {
	for _, rule := range rules {
		used = append(append(used, testedBy(rule.Require)...), testedBy(rule.Prefer)...)
		if rule.Same != "" && rule.Same != schema.NodeScope {
			used = append(used, rule.Same)
		}
		counted := slices.Concat(rule.Affinity, rule.AntiAffinity)
		for _, cardinality := range rule.Cardinality {
			counted = append(counted, cardinality.Neighbours)
		}
		for _, neighbours := range counted {
			if neighbours.Scope != schema.NodeScope {
				used = append(used, neighbours.Scope)
			}
		}
	}
	return used
}

// testedBy leaves out an attribute that the condition tests against null: its author knows that it may be missing.
func testedBy(condition *schema.Condition) (tested []schema.AttributeName) {
	if condition == nil {
		return nil
	}
	optional := attributeSet{}
	var visit func(term schema.Condition)
	visit = func(term schema.Condition) {
		for _, inner := range term.Terms {
			visit(inner)
		}
		if term.Attribute != "" {
			tested = append(tested, term.Attribute)
		}
		for _, operand := range term.Operands {
			switch operand.Kind {
			case schema.NullOperand:
				optional[term.Attribute] = true
			case schema.AttributeOperand:
				tested = append(tested, schema.AttributeName(operand.Text))
			default:
			}
		}
	}
	visit(*condition)
	return slices.DeleteFunc(tested, func(name schema.AttributeName) bool { return optional[name] })
}
