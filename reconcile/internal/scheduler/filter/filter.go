// Package filter evaluates what a job asks of a node whatever runs there: its pool, its attributes
// and what its agent can do.
package filter

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Filter is one set of such conditions. Jobs with equal keys can share one, and so its answers.
type Filter struct {
	Key     Key
	Require []schema.Condition
	prefer  []schema.Condition
	needs   []schema.Need
	// memory is nil for a filter that remembers nothing.
	memory *Memory
	// answers is indexed by Stamp.Slot, and evaluations counts those that were not found there.
	answers     []rememberedAnswer
	evaluations int
	// clauses holds the required conditions that have been spelt out, which can take long.
	clauses map[int]string
}

// Key is equal for filters that say the same. It is zero for one that admits every node.
type Key struct {
	Pool                   schema.PoolName
	Require, prefer, needs string
}

// WithoutConditions leaves the pool and the needs.
func (k Key) WithoutConditions() Key { return Key{Pool: k.Pool, needs: k.needs} }

// Compare orders keys.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Pool, other.Pool), cmp.Compare(k.Require, other.Require), cmp.Compare(k.prefer, other.prefer), cmp.Compare(k.needs, other.needs))
}

// Answer is how a node meets a filter's conditions.
type Answer struct {
	// FailedClause is the index in Require of the first condition that the node does not meet, or -1.
	FailedClause int
	// Misses counts the preferences that it does not meet.
	Misses int
	// IsHonoured says that its agent would act on every argument of the job.
	IsHonoured bool
}

// New also demands that a node has the attribute that each rule about neighbours counts by.
func New(pool schema.PoolName, placements []schema.Placement, rules []neighbours.Rule, needs []schema.Need) *Filter {
	var require, prefer []schema.Condition
	for _, placement := range placements {
		if placement.Require != nil {
			require = appendClauses(require, *placement.Require)
		}
		if placement.Prefer != nil {
			prefer = append(prefer, *placement.Prefer)
		}
	}
	scopes := []schema.AttributeName{schema.NameAttribute}
	for _, rule := range rules {
		if !slices.Contains(scopes, rule.Scope) {
			scopes = append(scopes, rule.Scope)
			require = append(require, schema.Condition{Operator: schema.NotEqual, Attribute: rule.Scope, Operands: []schema.Operand{{Kind: schema.NullOperand}}})
		}
	}
	f := Requiring(pool, require)
	f.prefer, f.needs = prefer, needs
	f.Key.prefer = spellOut(prefer)
	for _, need := range needs {
		f.Key.needs += need.Argument + "\x00"
	}
	return f
}

// appendClauses adds the conditions that must all hold for one to hold.
func appendClauses(clauses []schema.Condition, condition schema.Condition) []schema.Condition {
	isConjunction := func(condition schema.Condition) bool { return condition.Operator == schema.And }
	switch {
	case !isConjunction(condition):
		return append(clauses, condition)
	case clauses == nil && !slices.ContainsFunc(condition.Terms, isConjunction):
		return slices.Clip(condition.Terms) // Most jobs need no copy.
	}
	for _, term := range condition.Terms {
		clauses = appendClauses(clauses, term)
	}
	return clauses
}

// Requiring returns a filter with no preferences, and no needs of the agent.
func Requiring(pool schema.PoolName, require []schema.Condition) *Filter {
	return &Filter{Key: Key{Pool: pool, Require: spellOut(require)}, Require: require}
}

// MovedTo returns a filter with the same required conditions, in another pool.
func (f *Filter) MovedTo(pool schema.PoolName) *Filter {
	return &Filter{Key: Key{Pool: pool, Require: f.Key.Require}, Require: f.Require}
}

func spellOut(conditions []schema.Condition) string {
	switch len(conditions) {
	case 0:
		return ""
	case 1:
		return conditions[0].String()
	default:
		return schema.Condition{Operator: schema.And, Terms: conditions}.String()
	}
}

// InPool reports whether a node is in the filter's pool, if it has one.
func (f *Filter) InPool(m *machine.Machine) bool { return f.Key.Pool == "" || f.Key.Pool == m.Pool }

// Ask evaluates the conditions on a node, unless the answer is known.
func (f *Filter) Ask(m *machine.Machine, stamp Stamp) Answer {
	if len(f.Require)+len(f.prefer)+len(f.needs) == 0 {
		return Answer{FailedClause: -1, IsHonoured: true}
	}
	if stamp.Version == 0 || !f.hasRoomFor(stamp.Slot) {
		return f.evaluate(m)
	}
	known := &f.answers[stamp.Slot]
	if known.version != stamp.Version {
		*known = rememberedAnswer{f.evaluate(m), stamp.Version}
	}
	return known.Answer
}

func (f *Filter) evaluate(m *machine.Machine) Answer {
	answer := Answer{
		FailedClause: slices.IndexFunc(f.Require, func(clause schema.Condition) bool { return !clause.Holds(m.Attributes) }),
		IsHonoured:   f.IgnoredOn(m) == nil,
	}
	for _, preferred := range f.prefer {
		if !preferred.Holds(m.Attributes) {
			answer.Misses++
		}
	}
	return answer
}

// Needs counts the arguments of the job that some agents might ignore.
func (f *Filter) Needs() int { return len(f.needs) }

// HasNeeds reports whether some agents might ignore an argument of the job.
func (f *Filter) HasNeeds() bool { return len(f.needs) > 0 }

// IgnoredOn returns the arguments that a node's agent would ignore.
func (f *Filter) IgnoredOn(m *machine.Machine) (arguments []string) {
	for _, need := range f.needs {
		if !m.Node.Has(need.Feature) {
			arguments = append(arguments, need.Argument)
		}
	}
	return arguments
}

// WhyNoImageOn says why a node cannot run the job's image, or returns "" if it can or the job has none.
func (f *Filter) WhyNoImageOn(m *machine.Machine) string {
	if slices.ContainsFunc(f.needs, func(need schema.Need) bool { return need.Feature == schema.FeatureImages }) {
		return m.Node.NoImages
	}
	return ""
}

// Conditions returns the required conditions, for a message.
func (f *Filter) Conditions() string { return words.Quoted(f.Key.Require) }

// Clause returns one required condition, for a message.
func (f *Filter) Clause(index int) string {
	if f.clauses == nil {
		f.clauses = map[int]string{}
	}
	if f.clauses[index] == "" {
		f.clauses[index] = words.Quoted(f.Require[index].String())
	}
	return f.clauses[index]
}
