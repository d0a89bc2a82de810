package config

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// planRoot is the name by which an assert knows the plan's impact.
const planRoot = "plan"

var jobImpactFields = []string{"job", "id", "queue", "user", "tasks", "resources", "total", "nodes", "running_for", "gpu_hours_lost", "message", "due_in", "needs_approval"}

// omittedFields has the value of each field that the JSON leaves out when it is zero.
var omittedFields = map[string]cty.Value{"due_in": cty.StringVal("0s"), "needs_approval": cty.False, "total": cty.EmptyObjectVal}

// impactFields has the lists of a plan's impact, each with the fields of its elements.
var impactFields = map[string][]string{
	"starts":            jobImpactFields,
	"evictions":         jobImpactFields,
	"distant_evictions": jobImpactFields,
	"stops":             jobImpactFields,
	"stranded":          jobImpactFields,
	"violations":        {"address", "message"},
	"moves":             {"from", "to", "jobs"},
}

var noImpact = func() cty.Value {
	lists := make(map[string]cty.Value)
	for name := range impactFields {
		lists[name] = cty.EmptyTupleVal
	}
	return cty.ObjectVal(lists)
}()

// impactValue makes of a plan's impact the value of planRoot, in which every list and field exists.
func impactValue(impact json.RawMessage) (cty.Value, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(impact, &members); err != nil {
		return cty.NilVal, err
	}
	lists := noImpact.AsValueMap()
	for name, fields := range impactFields {
		var elements []map[string]ctyjson.SimpleJSONValue
		if list, found := members[name]; found {
			if err := json.Unmarshal(list, &elements); err != nil {
				return cty.NilVal, err
			}
		}
		values := make([]cty.Value, len(elements))
		for index, element := range elements {
			attributes := make(map[string]cty.Value, len(fields))
			for _, field := range fields {
				attributes[field] = fieldValue(element, field)
			}
			values[index] = cty.ObjectVal(attributes)
		}
		lists[name] = cty.TupleVal(values)
	}
	return cty.ObjectVal(lists), nil
}

func fieldValue(element map[string]ctyjson.SimpleJSONValue, field string) cty.Value {
	if given, found := element[field]; found {
		return given.Value
	}
	if zero, found := omittedFields[field]; found {
		return zero
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// checkPlanReferences reports whether an assert refers to the plan. It finds the misspelt lists and
// fields, which would otherwise show only on the day that a plan has an impact.
func (m *module) checkPlanReferences(assert *hclsyntax.Block) (needsPlan bool) {
	for _, attribute := range assert.Body.Attributes {
		if !slices.ContainsFunc(attribute.Expr.Variables(), func(each hcl.Traversal) bool { return each.RootName() == planRoot }) {
			continue
		}
		needsPlan = true
		// The visitor reports for itself.
		_ = hclsyntax.VisitAll(attribute.Expr, func(node hclsyntax.Node) hcl.Diagnostics {
			m.checkPlanReference(node)
			return nil
		})
	}
	return needsPlan
}

func (m *module) checkPlanReference(node hclsyntax.Node) {
	switch node := node.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if eval.Root(node) == planRoot {
			m.checkField(node.Traversal[1:], slices.Collect(maps.Keys(impactFields)))
		}
	case *hclsyntax.SplatExpr:
		if each, isAccess := node.Each.(*hclsyntax.RelativeTraversalExpr); isAccess && each.Source == node.Item {
			m.checkField(each.Traversal, fieldsOf(node.Source))
		}
	case *hclsyntax.ForExpr:
		for _, part := range []hclsyntax.Expression{node.KeyExpr, node.ValExpr, node.CondExpr} {
			if part == nil {
				continue
			}
			for _, traversal := range part.Variables() {
				if traversal.RootName() == node.ValVar {
					m.checkField(traversal[1:], fieldsOf(node.CollExpr))
				}
			}
		}
	}
}

// fieldsOf returns the fields of a list's elements, or nil if the expression is not one of the plan's lists.
func fieldsOf(list hclsyntax.Expression) []string {
	reference, isPlain := list.(*hclsyntax.ScopeTraversalExpr)
	if !isPlain || eval.Root(reference) != planRoot || len(reference.Traversal) != 2 {
		return nil
	}
	step, _ := reference.Traversal[1].(hcl.TraverseAttr)
	return impactFields[step.Name]
}

func (m *module) checkField(steps hcl.Traversal, fields []string) {
	if len(steps) == 0 || fields == nil {
		return
	}
	if step, isName := steps[0].(hcl.TraverseAttr); isName && !slices.Contains(fields, step.Name) {
		meant, _ := schema.Nearest(step.Name, slices.Values(fields))
		m.mistake(step.SrcRange, "No such element", "There is no key %.80q here. %s", step.Name, remedy(meant, "The keys", fields))
	}
}
