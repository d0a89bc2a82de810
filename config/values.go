package config

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// given is the value of an argument, or a part of it. The functions named as... convert one.
// They report what is wrong with it, and then return a value that causes no further problem.
type given struct {
	value cty.Value
	body  *body
	path  string
	// expression is the narrowest one that is known to give the value.
	expression hclsyntax.Expression
}

// accepts reports err, if there is one.
func (g given) accepts(summary string, err error) bool {
	return err == nil || g.body.accepts(g.path, g.body.evaluator.Failure(g.expression.Range(), summary, err))
}

func (g given) is(wanted string, isWanted bool) bool {
	if !isWanted {
		g.accepts("Wrong type of value", fmt.Errorf("%.80q takes %s, not %s", g.path, wanted, eval.Describe(g.value)))
	}
	return isWanted
}

func (g given) primitive(want cty.Type) (cty.Value, bool) {
	value, err := g.body.evaluator.Primitive(g.value, want)
	return value, g.accepts("Wrong type of value", err)
}

func (g given) text() (string, bool) {
	if value, ok := g.primitive(cty.String); ok {
		return value.AsString(), true
	}
	return "", false
}

// elements yields the elements of a list or a set.
func (g given) elements() iter.Seq[given] {
	return func(yield func(given) bool) {
		if !g.is("a list in square brackets", eval.IsSequence(g.value)) || !g.accepts("Invalid value", g.body.evaluator.SpendOnPass(g.value)) {
			return
		}
		written, isWritten := g.expression.(*hclsyntax.TupleConsExpr)
		for index, value := range g.body.evaluator.Open(g.value).AsValueSlice() {
			element := given{value, g.body, g.path, g.expression}
			if isWritten {
				element.expression = written.Exprs[index]
			}
			if !yield(element) {
				return
			}
		}
	}
}

// entries yields the entries of an object or a map, other than those that are null.
func (g given) entries(example string) iter.Seq2[string, given] {
	return func(yield func(string, given) bool) {
		if !g.is(example, eval.IsMapping(g.value)) || !g.accepts("Invalid value", g.body.evaluator.SpendOnPass(g.value)) {
			return
		}
		written := writtenEntries(g.expression)
		for key, value := range g.body.evaluator.Open(g.value).Elements() {
			name, ok := given{key, g.body, g.path, g.expression}.text()
			entry := given{value, g.body, g.path + "." + name, g.expression}
			if item, isWritten := written[name]; isWritten {
				entry.expression = item.ValueExpr
			}
			if !ok || !value.IsNull() && !yield(name, entry) {
				return
			}
		}
	}
}

// writtenEntries returns the items of an object that is written out, for the keys that are not computed.
func writtenEntries(expression hclsyntax.Expression) map[string]hclsyntax.ObjectConsItem {
	written, isWritten := expression.(*hclsyntax.ObjectConsExpr)
	if !isWritten {
		return nil
	}
	items := make(map[string]hclsyntax.ObjectConsItem, len(written.Items))
	for _, item := range written.Items {
		if name := hcl.ExprAsKeyword(item.KeyExpr); name != "" {
			items[name] = item
		} else if quoted, isText := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr).Wrapped.(*hclsyntax.TemplateExpr); isText && quoted.IsStringLiteral() {
			if key, _ := quoted.Value(nil); key.IsKnown() {
				items[key.AsString()] = item
			}
		}
	}
	return items
}

func asText[Text ~string](g given) Text {
	text, _ := g.text()
	return Text(text)
}

// asName is for an argument whose empty text would mean that it is absent.
func asName[Name ~string](g given) Name {
	name, ok := g.text()
	if ok && name == "" {
		g.accepts("Invalid name", fmt.Errorf("%.80q is empty: give a name, or else null", g.path))
	}
	return Name(name)
}

func asBool(g given) bool {
	value, ok := g.primitive(cty.Bool)
	return ok && value.True()
}

func asWhole(g given) int {
	number, err := g.body.evaluator.Whole(g.value)
	g.accepts("Wrong type of value", err)
	return number
}

// asPositive is for an argument whose zero would mean that it is absent.
func asPositive[Number ~int](g given) Number {
	number := asWhole(g)
	if number < 1 && !g.body.object.hasFailed(g.path) {
		g.accepts("Number out of range", fmt.Errorf("%.80q must be at least 1, or left out", g.path))
	}
	return Number(max(0, number))
}

func asFraction(g given) (fraction float64) {
	if value, ok := g.primitive(cty.Number); ok {
		fraction, _ = value.AsBigFloat().Float64()
	}
	return fraction
}

// parsed converts a value by way of its text.
func parsed[Value any](g given, summary string, parse func(string) (Value, error)) (value Value, ok bool) {
	text, ok := g.text()
	if !ok {
		return value, false
	}
	value, err := parse(text)
	return value, g.accepts(summary, err)
}

func asDuration(g given) schema.Duration {
	duration, _ := parsed(g, "Invalid duration", schema.ParseDuration)
	return duration
}

func asTimeLimit(g given) schema.Duration {
	limit, ok := parsed(g, "Invalid duration", schema.ParseDuration)
	if ok && limit == 0 {
		g.accepts("Invalid duration", errors.New("a time limit must be above 0: for none, leave it out or write null"))
	}
	return limit
}

func asPercent(g given) schema.Percent {
	percent, _ := parsed(g, "Invalid percentage", schema.ParsePercent)
	return percent
}

func asMemory(g given) schema.Quantity {
	bytes, _ := parsed(g, "Invalid amount", schema.Memory.Parse)
	return bytes
}

func asPorts(g given) schema.PortSet {
	var spans []schema.PortSpan
	for element := range g.elements() {
		set, _ := parsed(element, "Invalid port range", schema.ParsePortSet)
		spans = append(spans, set...)
	}
	return schema.NewPortSet(spans...)
}

// listOf converts a list. An empty one stays apart from an absent one.
func listOf[Element any](convert func(given) Element) func(given) []Element {
	return func(g given) []Element {
		list := []Element{}
		for element := range g.elements() {
			list = append(list, convert(element))
		}
		return list
	}
}

func pointerTo[Value any](convert func(given) Value) func(given) *Value {
	return func(g given) *Value { return new(convert(g)) }
}

func asTexts[Texts ~map[Name]string, Name ~string](g given) Texts {
	texts := Texts{}
	for name, entry := range g.entries(`an object such as { name = "value" }`) {
		texts[Name(name)] = asText[string](entry)
	}
	return texts
}

func asAmount(g given) schema.Amount {
	amount := schema.Amount{}
	for name, entry := range g.entries(`an object such as { cpu = 2, memory = "4GiB", gpu = 1 }`) {
		portion, ok := entry.portion(schema.Resource(name))
		if portion.Percent != 0 {
			entry.accepts("Invalid amount", errors.New("a percentage belongs only in guarantee, limit, total_limit, user_limit and reserved: write a quantity"))
		} else if ok {
			amount[schema.Resource(name)] = portion.Quantity
		}
	}
	return amount
}

func asBudget(g given) schema.Budget {
	if g.value.Type() == cty.String {
		if percent, ok := parsed(g, "Invalid percentage", schema.ParsePercent); ok {
			return schema.Budget{All: &percent}
		}
		return schema.Budget{}
	}
	budget := schema.Budget{Each: map[schema.Resource]schema.Portion{}}
	for name, entry := range g.entries(`a percentage such as "50%", or an object such as { gpu = 8 }`) {
		if portion, ok := entry.portion(schema.Resource(name)); ok {
			budget.Each[schema.Resource(name)] = portion
		}
	}
	return budget
}

func (g given) portion(resource schema.Resource) (schema.Portion, bool) {
	if resource.IsDeviceType() && schema.CheckDeviceType(resource) != nil {
		// The mistake is the name, which validation reports, and not the value.
		return schema.Portion{}, true
	}
	return parsed(g, "Invalid amount", func(text string) (portion schema.Portion, err error) {
		if strings.HasSuffix(strings.TrimSpace(text), "%") {
			portion.Percent, err = schema.ParsePercent(text)
		} else {
			portion.Quantity, err = resource.Parse(text)
		}
		return portion, err
	})
}
