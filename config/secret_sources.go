package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// tracer follows references backwards, through locals, for_each, inputs and outputs. It reads
// what is written, and not which branch was taken, so it never finds too little.
type tracer struct {
	definitions []*definition
	visited     map[*hclsyntax.Attribute]bool
	// found holds the variables of the root module that were reached.
	found map[string]bool
}

func newTracer(definitions []*definition) tracer {
	return tracer{definitions, map[*hclsyntax.Attribute]bool{}, map[string]bool{}}
}

// variablesInEnv returns the variables of the root module that some job's env is made from.
func variablesInEnv(definitions []*definition) map[string]bool {
	t := newTracer(definitions)
	for _, defined := range definitions {
		for _, block := range defined.blocks {
			t.argument(defined, block.Body, envPath)
			t.roleEnvs(defined, block.Body)
		}
	}
	return t.found
}

// variablesMadeSensitive returns the variables of the root module that go into a sensitive
// variable, a sensitive output or sensitive(). Showing them would give that value away.
func variablesMadeSensitive(definitions []*definition) map[string]bool {
	t := newTracer(definitions)
	for _, defined := range definitions {
		for name, each := range defined.variables.byName {
			if each.sensitive {
				t.variable(defined, name)
			}
		}
		for _, each := range defined.outputs.all {
			if each.sensitive {
				t.argument(defined, each.Body, "value")
			}
			t.sensitiveCalls(defined, each.Body, each.Body)
		}
		for _, each := range defined.locals.all {
			t.sensitiveCalls(defined, nil, each)
		}
		for _, each := range defined.blocks {
			t.sensitiveCalls(defined, each.Body, each.Body)
		}
		for _, each := range defined.calls.all {
			t.sensitiveCalls(defined, each.Body, each.Body)
		}
	}
	return t.found
}

// sensitiveCalls follows each argument that calls sensitive(). It takes the whole argument,
// since the call may get its value from a loop around it.
func (t tracer) sensitiveCalls(defined *definition, body *hclsyntax.Body, within hclsyntax.Node) {
	var current *hclsyntax.Attribute
	_ = hclsyntax.VisitAll(within, func(node hclsyntax.Node) hcl.Diagnostics { // The visitor has no diagnostics.
		if attribute, isAttribute := node.(*hclsyntax.Attribute); isAttribute {
			current = attribute
		} else if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall && call.Name == "sensitive" {
			t.attribute(defined, body, current)
		}
		return nil
	})
}

func (t tracer) argument(defined *definition, body *hclsyntax.Body, name string) {
	t.attribute(defined, body, body.Attributes[name])
}

// attribute follows the references of an attribute, if there is one. Body is that of its block, and nil for a local.
func (t tracer) attribute(defined *definition, body *hclsyntax.Body, attribute *hclsyntax.Attribute) {
	if attribute == nil || t.visited[attribute] {
		return
	}
	t.visited[attribute] = true
	for _, reference := range attribute.Expr.Variables() {
		switch reference.RootName() {
		case "each":
			if body != nil {
				t.argument(defined, body, "for_each")
			}
		case "var":
			for _, variable := range meantBy(reference, defined.variables) {
				t.variable(defined, variable.block.Labels[0])
			}
		case "local":
			for _, local := range meantBy(reference, defined.locals) {
				t.attribute(defined, nil, local)
			}
		case "module":
			for _, call := range meantBy(reference, defined.calls) {
				t.call(defined, call)
			}
		}
	}
}

func (t tracer) variable(defined *definition, name string) {
	if defined == t.definitions[0] {
		t.found[name] = true
	}
	for _, caller := range t.definitions {
		for _, call := range caller.calls.all {
			if call.source == defined {
				t.argument(caller, call.Body, name)
			}
		}
	}
}

func (t tracer) call(caller *definition, call *callBlock) {
	t.argument(caller, call.Body, "for_each")
	for _, output := range call.source.outputs.all {
		t.argument(call.source, output.Body, "value")
	}
}

// meantBy returns the declaration that a reference names, or all of them if it computes the name.
func meantBy[Declared any](reference hcl.Traversal, declared named[Declared]) []Declared {
	name, isWritten := firstStep(reference)
	if !isWritten {
		return declared.all
	}
	if one, found := declared.byName[name]; found {
		return []Declared{one}
	}
	return nil
}

// firstStep returns the x of var.x or of var["x"].
func firstStep(reference hcl.Traversal) (name string, isWritten bool) {
	if len(reference) < 2 {
		return "", false
	}
	switch step := reference[1].(type) {
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString(), true
		}
	}
	return "", false
}
