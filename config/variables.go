package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/config/internal/text"
)

const environmentPrefix = "CLUSTERCTL_VAR_"

type variable struct {
	name     string
	block    *hclsyntax.Block
	kind     cty.Type
	defaults *typeexpr.Defaults
	// takesText says that text from the command line is the value itself, not an expression.
	takesText bool

	assigned bool
	value    cty.Value
	// origin is where the value was given.
	origin hcl.Range
	// broken is set once a mistake in the variable has been reported.
	broken bool
}

func (l *loader) declareVariable(block *hclsyntax.Block) {
	if !l.hasLabels(block, true) {
		l.partial = true
		return
	}
	name := block.Labels[0]
	if first := l.variables[name]; first != nil {
		l.refuseDuplicate(block.DefRange(), "var."+name, first.block.DefRange())
		return
	}
	declared := &variable{name: name, block: block, kind: cty.DynamicPseudoType, takesText: true}
	l.variables[name] = declared
	if !hclsyntax.ValidIdentifier(name) {
		l.mistake(block.LabelRanges[0], "Invalid name", `A variable's name starts with a letter or "_", and goes on with letters, digits, "_" and "-".`)
	}
	b := l.newBody(block)
	argument(b, "description", new(string), asText)
	if attribute := b.attribute("type"); attribute != nil {
		declared.broken = !l.readType(declared, attribute.Expr)
	}
	if attribute := b.attribute("default"); attribute != nil {
		l.assign(declared, attribute.Expr)
	}
	b.blockNames = append(b.blockNames, "validation")
	b.finish()
	declared.broken = declared.broken || b.object.hasFailed("default")
}

func (l *loader) readType(declared *variable, expression hclsyntax.Expression) bool {
	if !l.settleDefaults(expression) {
		return false
	}
	kind, defaults, mistakes := typeexpr.TypeConstraintWithDefaults(expression)
	l.diagnostics.add("", mistakes...)
	if !mistakes.HasErrors() {
		declared.kind, declared.defaults, declared.takesText = kind, defaults, kind.IsPrimitiveType()
	}
	return !mistakes.HasErrors()
}

// settleDefaults puts its value in the place of each default in optional(TYPE, DEFAULT),
// which typeexpr would evaluate outside the budget.
func (l *loader) settleDefaults(expression hclsyntax.Expression) bool {
	var calls []*hclsyntax.FunctionCallExpr
	// The visitor reports nothing.
	_ = hclsyntax.VisitAll(expression, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall && call.Name == "optional" && len(call.Args) > 1 {
			calls = append(calls, call)
		}
		return nil
	})
	for _, call := range slices.Backward(calls) {
		kind, _, _ := typeexpr.TypeConstraintWithDefaults(call.Args[0])
		value, ok := l.evaluateTo(&variable{kind: kind}, call.Args[1], "Invalid default")
		if !ok {
			return false
		}
		call.Args[1] = &hclsyntax.LiteralValueExpr{Val: value, SrcRange: call.Args[1].Range()}
	}
	return true
}

// evaluateTo returns the value of an expression as the variable's type.
func (l *loader) evaluateTo(declared *variable, expression hclsyntax.Expression, summary string) (cty.Value, bool) {
	value, failure := l.evaluator.Evaluate(expression, nil)
	if !l.succeeded(failure) {
		return cty.NilVal, false
	}
	err := l.evaluator.Weigh(value)
	if err == nil && declared.defaults != nil && !value.IsNull() {
		value = declared.defaults.Apply(value)
		err = l.evaluator.Weigh(value)
	}
	if err == nil {
		value, err = l.evaluator.Convert(value, declared.kind)
	}
	return value, l.succeeded(l.evaluator.Failure(expression.Range(), summary, err))
}

func (l *loader) assign(declared *variable, expression hclsyntax.Expression) {
	value, ok := l.evaluateTo(declared, expression, "Invalid value for var."+declared.name)
	declared.assigned, declared.value, declared.origin, declared.broken = true, value, expression.Range(), declared.broken || !ok
}

// assignVariables takes the values in their order of precedence, lowest first.
func (l *loader) assignVariables(automatic []string, options Options) error {
	for _, pair := range options.Environ {
		key, value, _ := strings.Cut(pair, "=")
		// The environment also serves other configurations, so an undeclared name is no mistake.
		if name, found := strings.CutPrefix(key, environmentPrefix); found && l.variables[name] != nil {
			l.assignText(l.variables[name], key, value)
		}
	}
	var sources []Variable
	for _, filename := range automatic {
		sources = append(sources, Variable{File: filename})
	}
	for _, source := range append(sources, options.Variables...) {
		if source.File != "" {
			if err := l.assignFile(source.File); err != nil {
				return err
			}
		} else if origin := "--var " + source.Name; l.isVariable(source.Name, hcl.Range{Filename: origin}) {
			l.assignText(l.variables[source.Name], origin, source.Value)
		}
	}
	for name, declared := range l.variables {
		if !declared.assigned && !declared.broken {
			declared.broken = true
			l.mistake(declared.block.DefRange(), "Variable without a value",
				"Give var.%s a default, or set it with --var %[1]s=VALUE, in a --var-file or as %s%[1]s.", name, environmentPrefix)
		}
	}
	return nil
}

func (l *loader) isVariable(name string, at hcl.Range) bool {
	step := eval.Step{Key: cty.StringVal(name)}
	return l.succeeded(undeclared(l, eval.Reference{Steps: []eval.Step{step}, Range: at}, "variable", l.variables)) && l.variables[name] != nil
}

func (l *loader) assignText(declared *variable, origin, value string) {
	// A second --var of one name is a source of its own.
	for _, taken := l.diagnostics.sources[origin]; taken; _, taken = l.diagnostics.sources[origin] {
		origin += " again"
	}
	if declared.takesText {
		l.assign(declared, &hclsyntax.LiteralValueExpr{Val: cty.StringVal(value), SrcRange: hcl.Range{Filename: origin}})
	} else if expression := l.parseExpression(origin, value); expression != nil {
		l.assign(declared, expression)
	} else {
		declared.broken = true
	}
}

func (l *loader) assignFile(filename string) error {
	content, err := l.parseFile(filename)
	if err != nil {
		return err
	}
	if content == nil || len(content.Blocks) > 0 {
		// Any variable may have been meant to get its value here.
		for _, declared := range l.variables {
			declared.broken = true
		}
	}
	if content == nil {
		return nil
	}
	for _, block := range content.Blocks {
		l.mistake(block.TypeRange, "Block among variables", "This file holds only values, each as NAME = VALUE. Declare a variable in a *.hcl file of the configuration.")
	}
	for _, attribute := range inOrder(content) {
		if l.isVariable(attribute.Name, attribute.NameRange) {
			l.assign(l.variables[attribute.Name], attribute.Expr)
		}
	}
	return nil
}

func (l *loader) validateVariables() {
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		declared, valid := l.variables[name], true
		for _, block := range declared.block.Body.Blocks {
			if block.Type == "validation" && l.hasLabels(block, false) {
				valid = l.validate(declared, block) && valid
			}
		}
		declared.broken = declared.broken || !valid
	}
}

// validate reports false if the block's condition is false.
func (l *loader) validate(declared *variable, block *hclsyntax.Block) bool {
	b, holds, message := l.newBody(block), true, "The condition is false."
	argument(b, "description", new(string), asText)
	argument(b, "condition", &holds, asBool)
	refuted := !holds && !b.object.hasFailed("condition")
	b.dry = !refuted
	argument(b, "error_message", &message, asText)
	b.finish()
	b.require("condition", "error_message")
	if refuted {
		l.mistake(declared.origin, "Invalid value for var."+declared.name, "%s This was checked on %s.",
			text.Printable(strings.Join(strings.Fields(message), " ")), position(block.DefRange()))
	}
	return !refuted
}
