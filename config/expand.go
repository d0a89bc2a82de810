package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/config/internal/syntax"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxObjects = 250_000
	// blockCost is what one generated block takes from the evaluator's budget.
	blockCost = 100
	// objectAllowance is what each object gives back to it, so that it grows with honest size.
	objectAllowance = 1000
)

// object is one declared object.
type object struct {
	address     schema.Address
	declaration *declaration
	// scope binds each, under for_each.
	scope *eval.Scope
	// unnamed is set if its name could not be read.
	unnamed bool
	// failed holds the paths of the arguments that could not be read.
	failed []string
	// nested holds its nested blocks, by path.
	nested map[string]*hclsyntax.Block
}

// label tells the objects of a for_each apart in diagnostics. It is empty for any other.
func (o *object) label() string {
	if o.scope == nil {
		return ""
	}
	return o.address.String()
}

// hasFailed reports whether an argument, or what holds it, could not be read.
func (o *object) hasFailed(path string) bool {
	return slices.ContainsFunc(o.failed, func(failed string) bool {
		rest, found := strings.CutPrefix(path, failed)
		return found && (rest == "" || rest[0] == '.')
	})
}

// expand finds the objects of a block and their names, and returns what a reference to it gives.
func (l *loader) expand(declared *declaration, use hcl.Range) (cty.Value, *eval.Failure) {
	return l.force(&declared.lazy, use, func() (cty.Value, bool) {
		objects, value, ok := l.instances(declared)
		if l.forcing.blocked {
			return cty.NilVal, false
		}
		ofKind := l.kinds[declared.kind]
		for _, instance := range objects {
			ofKind.names[instance.address.Name] = !instance.unnamed || ofKind.names[instance.address.Name]
		}
		declared.objects, l.objectCount, ofKind.incomplete = objects, l.objectCount+len(objects), ofKind.incomplete || !ok
		return value, ok
	})
}

func (l *loader) instances(declared *declaration) (objects []*object, value cty.Value, ok bool) {
	forEach := declared.forEach()
	if forEach == nil {
		single := l.instance(declared, strings.Join(declared.block.Labels, ""), nil)
		return []*object{single}, cty.StringVal(single.address.Name), !single.unnamed && l.hasRoom(1, declared.block.DefRange())
	}
	collection, ok := l.keyed(forEach.Expr)
	if !ok || !l.hasRoom(collection.LengthInt(), forEach.Expr.Range()) {
		return nil, cty.NilVal, false
	}
	names := make(map[string]cty.Value, collection.LengthInt())
	for key, element := range collection.Elements() {
		key, err := l.evaluator.Primitive(key, cty.String)
		if !l.succeeded(l.evaluator.Failure(forEach.Expr.Range(), "Invalid element of for_each", err)) {
			return nil, cty.NilVal, false
		}
		instance := l.instance(declared, key.AsString(), bindIterator(nil, "each", key, element))
		objects, names[key.AsString()], ok = append(objects, instance), cty.StringVal(instance.address.Name), ok && !instance.unnamed
	}
	return objects, cty.ObjectVal(names), ok
}

// keyed evaluates a block's for_each.
func (l *loader) keyed(expression hclsyntax.Expression) (cty.Value, bool) {
	collection, failure := l.evaluator.Collection(expression, nil)
	if failure == nil && eval.IsSequence(collection) && !collection.Type().IsSetType() && collection.LengthInt() > 0 {
		failure = eval.Fail(expression.Range(), "Invalid for_each",
			"for_each takes a map or a set, whose keys name the objects. Write toset(LIST), or { for x in LIST : x.name => x }.")
	}
	return collection, l.succeeded(failure)
}

func (l *loader) hasRoom(count int, at hcl.Range) bool {
	if l.objectCount+count > maxObjects {
		return l.succeeded(l.evaluator.Stop(at, "Too many objects", "A configuration declares at most %d objects.", maxObjects))
	}
	return true
}

func bindIterator(scope *eval.Scope, name string, key, value cty.Value) *eval.Scope {
	return scope.With(name, cty.ObjectVal(map[string]cty.Value{"key": key, "value": value}))
}

func (l *loader) instance(declared *declaration, name string, scope *eval.Scope) *object {
	instance := &object{address: schema.Address{Type: declared.kind, Name: name}, declaration: declared, scope: scope}
	if !l.kinds[declared.kind].unlabelled && declared.block.Body.Attributes["name"] != nil {
		argument(&body{loader: l, object: instance, block: declared.block, scope: scope}, "name", &name, asText)
		if instance.unnamed = len(instance.failed) > 0; !instance.unnamed {
			instance.address.Name = name
		}
	}
	return instance
}

// register reports whether an object has a name of its own.
func (l *loader) register(instance *object) bool {
	if instance.address.Type == schema.MovedBlock {
		return true
	}
	first := l.objects[instance.address]
	switch {
	case instance.unnamed:
	case first == nil:
		l.objects[instance.address] = instance
		return true
	default:
		l.diagnostics.add(instance.label(), syntax.Mistake(instance.locate("name"), "Declared twice",
			"%.300s is already declared on %s. Rename or remove one of the two.", instance.address, position(first.locate("name"))))
	}
	return false
}

// decodeObject adds an object to spec. A dry run checks only the names of its arguments.
func (l *loader) decodeObject(instance *object, decode func(*body, *schema.Spec), spec *schema.Spec, dry bool) {
	l.evaluator.Refund(objectAllowance)
	declared := instance.declaration
	b := &body{loader: l, object: instance, block: declared.block, scope: instance.scope, dry: dry}
	if declared.kind != schema.ClusterBlock {
		b.attribute("for_each")
	}
	if !l.kinds[declared.kind].unlabelled {
		b.attribute("name")
	}
	decode(b, spec)
	b.finish()
	for _, path := range instance.failed {
		name, _, _ := strings.Cut(path, ".")
		l.kinds[declared.kind].failed[name] = true
	}
}
