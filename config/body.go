package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// body reads one block of one object. What is asked of it defines what the block may hold.
type body struct {
	// isRole marks the body of a role block, whose env and command are treated like a job's.
	isRole bool
	*module
	object *object
	block  *hclsyntax.Block
	scope  *eval.Scope
	// path leads from the object to the block, as schema.Problem spells it.
	path string
	// dry bodies evaluate nothing.
	dry bool

	argumentNames, blockNames []string
}

// newBody reads a block that declares no object.
func (m *module) newBody(block *hclsyntax.Block, scope *eval.Scope) *body {
	return &body{module: m, object: &object{}, block: block, scope: scope}
}

// within reads a block that is nested in this one.
func (b *body) within(block *hclsyntax.Block, name string) *body {
	return &body{module: b.module, object: b.object, block: block, scope: b.scope, path: b.pathTo(name), dry: b.dry}
}

func (b *body) pathTo(name string) string {
	if b.path == "" {
		return name
	}
	return b.path + "." + name
}

// attribute admits an argument, and returns it if it is there.
func (b *body) attribute(name string) *hclsyntax.Attribute {
	if b.argumentNames == nil {
		const roomForAll = 32
		b.argumentNames = make([]string, 0, roomForAll)
	}
	b.argumentNames = append(b.argumentNames, name)
	return b.block.Body.Attributes[name]
}

// argument sets target from an argument, unless that is absent or null.
func argument[Value any](b *body, name string, target *Value, convert func(given) Value) {
	attribute := b.attribute(name)
	if attribute == nil || b.dry {
		return
	}
	path := b.pathTo(name)
	sensitive := b.evaluator.Watch(func() {
		value, failure := b.evaluator.Evaluate(attribute.Expr, b.scope)
		if b.ownPath(path) == envPath {
			failure = withoutValues(failure)
		}
		if b.accepts(path, failure) && !value.IsNull() {
			*target = convert(given{value, b, path, attribute.Expr})
			b.checkProgram(path, value, attribute.Expr)
		}
	})
	if sensitive && !b.admitsSensitive(path, attribute.Expr) {
		// Validation must not get to quote it.
		*target = *new(Value)
	}
}

// accepts reports a failure, if there is one, and remembers it against the argument at path.
func (b *body) accepts(path string, failure *eval.Failure) bool {
	if failure == nil {
		return true
	}
	if !b.object.hasFailed(path) && len(b.object.failed) < maxFindingsShown {
		b.object.failed = append(b.object.failed, path)
	}
	b.diagnostics.add(origin{b.site, b.object.label()}, failure.Mistakes...)
	return false
}

// require reports arguments that are not written. Call it after finish.
func (b *body) require(names ...string) {
	for _, name := range names {
		if b.block.Body.Attributes[name] == nil {
			b.missing(name)
		}
	}
}

// missing reports an argument that has no value, unless the reason is known. Call it after finish.
func (b *body) missing(name string) {
	unevaluated := b.dry && b.block.Body.Attributes[name] != nil
	if !unevaluated && !b.object.hasFailed(b.pathTo(name)) {
		b.accepts(b.pathTo(name), eval.Fail(b.block.DefRange(), "Missing argument", "This block needs %s.", name))
	}
}

// finish refuses what the block holds and no one asked for, once for all objects of a for_each.
func (b *body) finish() {
	meant, checked := b.defined.misspelt[b.block]
	if !checked {
		for name, attribute := range b.block.Body.Attributes {
			if !slices.Contains(b.argumentNames, name) {
				meant = append(meant, b.refuseArgument(name, attribute.NameRange))
			}
		}
		for _, block := range b.block.Body.Blocks {
			if name, at := blockName(block); !slices.Contains(b.blockNames, name) {
				meant = append(meant, b.refuseBlock(name, at))
			}
		}
		slices.Sort(meant)
		meant = slices.Compact(meant)
		b.defined.misspelt[b.block] = meant
	}
	for _, name := range meant {
		if name != "" {
			b.accepts(b.pathTo(name), eval.Reported())
		}
	}
}

// blockName returns the type of a block, or of the blocks that a dynamic one makes.
func blockName(block *hclsyntax.Block) (string, hcl.Range) {
	if block.Type == "dynamic" && len(block.Labels) == 1 {
		return block.Labels[0], block.LabelRanges[0]
	}
	return block.Type, block.TypeRange
}

// refuseArgument returns the name that was probably meant, if any.
func (b *body) refuseArgument(name string, at hcl.Range) string {
	if slices.Contains(b.blockNames, name) {
		b.mistake(at, "Block written as an argument", "%s is a block. Write it without an equals sign: %[1]s { ... }", name)
		return name
	}
	if b.refuseTerraforms(terraformArguments, name, at) {
		return ""
	}
	meant, _ := schema.Nearest(name, slices.Values(slices.Concat(b.argumentNames, b.blockNames)))
	if meant == envPath || strings.Contains(name, envPath) {
		b.diagnostics.sources.keepSecret(name)
	}
	b.mistake(at, "Unknown argument", "This block has no argument %.80q. %s", name, remedy(meant, "Its arguments", b.argumentNames))
	return meant
}

// refuseBlock returns the name that was probably meant, if any.
func (b *body) refuseBlock(name string, at hcl.Range) string {
	switch {
	case slices.Contains(b.argumentNames, name):
		b.mistake(at, "Argument written as a block", "%s is an argument. Write it with an equals sign: %[1]s = ...", name)
		return name
	case name == "dynamic":
		b.mistake(at, "Wrong labels", `A dynamic block names the type of the blocks that it makes, as in dynamic "port" { ... }.`)
		return ""
	case b.refuseTerraforms(terraformNestedBlocks, name, at):
		return ""
	}
	meant, _ := schema.Nearest(name, slices.Values(slices.Concat(b.argumentNames, b.blockNames)))
	b.mistake(at, "Unknown block type", "This block holds no %.80q block. %s", name, remedy(meant, "Its blocks", b.blockNames))
	return meant
}

func remedy(meant, heading string, known []string) string {
	switch {
	case meant != "":
		return fmt.Sprintf("Did you mean %q?", meant)
	case len(known) == 0:
		return "Remove it."
	}
	return heading + " are: " + strings.Join(slices.Sorted(slices.Values(known)), ", ") + "."
}
