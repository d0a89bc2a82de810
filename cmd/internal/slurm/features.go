package slurm

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// featuresAttribute may list a node's features, with commas between them.
const featuresAttribute schema.AttributeName = "features"

// oneOf is the condition that an attribute has one of some values.
func oneOf[Text ~string](attribute schema.AttributeName, values ...Text) schema.Condition {
	condition := schema.Condition{Operator: schema.Contains, Attribute: attribute}
	for _, value := range values {
		condition.Operands = append(condition.Operands, schema.Operand{Kind: schema.TextOperand, Text: string(value)})
	}
	return condition
}

func not(condition schema.Condition) schema.Condition {
	return schema.Condition{Operator: schema.Not, Terms: []schema.Condition{condition}}
}

func joined(operator schema.Operator, terms []schema.Condition) schema.Condition {
	if len(terms) == 1 {
		return terms[0]
	}
	return schema.Condition{Operator: operator, Terms: terms}
}

// isGPUKind reports whether a name is a node's gpu_type, or whole words of its GPUs' model. So "a10" is no A100.
func isGPUKind(node api.Node, name string) bool {
	words := func(text string) string {
		isBetween := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), isBetween), " ") + " "
	}
	model := node.Attributes[schema.GPUModelAttribute]
	return model != "" && (strings.EqualFold(string(node.GPUType), name) || strings.Contains(words(model), words(name)))
}

// conditionOn returns the condition that holds for the attributes which pass a test on some node, if any do.
func conditionOn(nodes []api.Node, passes func(api.Node, schema.AttributeName, string) bool) (_ schema.Condition, isFound bool) {
	values := map[schema.AttributeName][]string{}
	for _, node := range nodes {
		for name, value := range node.Attributes {
			if !slices.Contains(values[name], value) && passes(node, name, value) {
				values[name] = append(values[name], value)
			}
		}
	}
	var terms []schema.Condition
	for _, name := range slices.Sorted(maps.Keys(values)) {
		terms = append(terms, oneOf(name, values[name]...))
	}
	return joined(schema.Or, terms), len(terms) > 0
}

// featureCondition takes a feature for a kind of GPU, an attribute's value, an attribute that is true, or an item of featuresAttribute.
func featureCondition(nodes []api.Node, feature string) (schema.Condition, error) {
	condition, isFound := conditionOn(nodes, func(node api.Node, name schema.AttributeName, value string) bool {
		return strings.EqualFold(value, feature) || string(name) == feature && value == "true" ||
			name == schema.GPUModelAttribute && isGPUKind(node, feature) ||
			name == featuresAttribute && slices.Contains(strings.Split(value, ","), feature)
	})
	if !isFound || feature == "" {
		return condition, fmt.Errorf("no node has the feature %.60q as a GPU's type, an attribute's value, or in its attribute %q", feature, featuresAttribute)
	}
	return condition, nil
}

// parseConstraint reads features that are joined by "&" or by "|", or groups such as "(a|b)&c".
func parseConstraint(nodes []api.Node, text string) (schema.Condition, error) {
	groups := strings.Split(strings.ReplaceAll(text, ",", "&"), "&")
	var all []schema.Condition
	for _, group := range groups {
		inner := group
		isEnclosed := strings.HasPrefix(group, "(") && strings.HasSuffix(group, ")")
		if isEnclosed {
			inner = group[1 : len(group)-1]
		}
		if strings.ContainsAny(inner, "()[]*") || len(groups) > 1 && !isEnclosed && strings.Contains(inner, "|") {
			return schema.Condition{}, errors.New("only a&b, a|b and (a|b)&c can be honoured")
		}
		var alternatives []schema.Condition
		var missing error
		for feature := range strings.SplitSeq(inner, "|") {
			if condition, err := featureCondition(nodes, strings.TrimSpace(feature)); err != nil {
				missing = err
			} else {
				alternatives = append(alternatives, condition)
			}
		}
		if len(alternatives) == 0 {
			return schema.Condition{}, missing
		}
		all = append(all, joined(schema.Or, alternatives))
	}
	return joined(schema.And, all), nil
}
