package schema

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Operator says what a Condition does.
type Operator string

// The operators. And of no terms is true, and Or of no terms is false.
const (
	And            Operator = "&&"
	Or             Operator = "||"
	Not            Operator = "!"
	Equal          Operator = "=="
	NotEqual       Operator = "!="
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	Contains       Operator = "contains"
	StrContains    Operator = "strcontains"
	StartsWith     Operator = "startswith"
	EndsWith       Operator = "endswith"
)

// textMatches holds the operators that look for their operand within an attribute's text.
var textMatches = map[Operator]func(text, part string) bool{
	StrContains: strings.Contains, StartsWith: strings.HasPrefix, EndsWith: strings.HasSuffix,
}

// MatchesText reports whether the operator is strcontains, startswith or endswith.
func (o Operator) MatchesText() bool { return textMatches[o] != nil }

// OperandKind says how an Operand's text is read.
type OperandKind string

// The kinds of operands.
const (
	TextOperand      OperandKind = "text"
	NumberOperand    OperandKind = "number"
	NullOperand      OperandKind = "null"
	AttributeOperand OperandKind = "attribute"
)

// Operand is what an attribute is compared with.
type Operand struct {
	Kind OperandKind `json:"kind"`
	// Text is the text, the number in decimals, or the name of another attribute.
	Text string `json:"text,omitempty"`
}

// Condition is a test of a node's attributes, as a tree.
type Condition struct {
	Operator Operator `json:"operator"`
	// Terms belong to And, Or and Not. Not has exactly one.
	Terms []Condition `json:"terms,omitempty"`
	// Attribute is the left side of every other operator.
	Attribute AttributeName `json:"attribute,omitempty"`
	// Operands is the right side: the list of Contains, or else exactly one.
	Operands []Operand `json:"operands,omitempty"`
}

// Holds reports whether a node with these attributes meets the condition, which must be valid.
func (c Condition) Holds(attributes Attributes) bool {
	equals := func(operand Operand) bool { return operand.equals(c.Attribute, attributes) }
	switch c.Operator {
	case And:
		return !slices.ContainsFunc(c.Terms, func(term Condition) bool { return !term.Holds(attributes) })
	case Or:
		return slices.ContainsFunc(c.Terms, func(term Condition) bool { return term.Holds(attributes) })
	case Not:
		return !c.Terms[0].Holds(attributes)
	case Equal, Contains:
		return slices.ContainsFunc(c.Operands, equals)
	case NotEqual:
		return !equals(c.Operands[0])
	case StrContains, StartsWith, EndsWith:
		text, textPresent := attributes[c.Attribute]
		part, partPresent := c.Operands[0].resolve(attributes)
		return textPresent && partPresent && textMatches[c.Operator](text, part)
	default:
		order, ordered := c.Operands[0].order(c.Attribute, attributes)
		return ordered && (order < 0 && (c.Operator == Less || c.Operator == LessOrEqual) ||
			order > 0 && (c.Operator == Greater || c.Operator == GreaterOrEqual) ||
			order == 0 && (c.Operator == LessOrEqual || c.Operator == GreaterOrEqual))
	}
}

func (o Operand) resolve(attributes Attributes) (text string, present bool) {
	if o.Kind == AttributeOperand {
		text, present = attributes[AttributeName(o.Text)]
		return text, present
	}
	return o.Text, o.Kind != NullOperand
}

func (o Operand) equals(name AttributeName, attributes Attributes) bool {
	left, present := attributes[name]
	if o.Kind == NullOperand {
		return !present
	}
	if o.Kind == NumberOperand {
		order, ordered := o.order(name, attributes)
		return ordered && order == 0
	}
	right, rightPresent := o.resolve(attributes)
	return present && rightPresent && left == right
}

// order compares the named attribute with o. A missing attribute has no order, and
// neither has a text against a number.
func (o Operand) order(name AttributeName, attributes Attributes) (order int, ordered bool) {
	left, leftPresent := attributes[name]
	right, rightPresent := o.resolve(attributes)
	if !leftPresent || !rightPresent {
		return 0, false
	}
	if o.Kind != NumberOperand {
		return compareVersions(left, right), true
	}
	leftNumber, leftOK := parseRational(left)
	rightNumber, rightOK := parseRational(right)
	if !leftOK || !rightOK {
		return 0, false
	}
	return leftNumber.Cmp(rightNumber), true
}

var versionPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+|\pL+`) })

// compareVersions compares runs of digits as numbers and runs of letters as text. A part
// that one side lacks counts as zero, so "12" and "12.0" are level.
func compareVersions(a, b string) int {
	left, right := versionPart().FindAllString(a, -1), versionPart().FindAllString(b, -1)
	part := func(parts []string, index int) (text string, isNumber bool) {
		if index >= len(parts) {
			return "", true
		}
		return strings.TrimLeft(parts[index], "0"), parts[index][0] <= '9'
	}
	for index := range max(len(left), len(right)) {
		x, xIsNumber := part(left, index)
		y, yIsNumber := part(right, index)
		if xIsNumber && yIsNumber && len(x) != len(y) {
			return cmp.Compare(len(x), len(y))
		}
		if x != y {
			return cmp.Compare(x, y)
		}
	}
	return 0
}

// String returns the condition as an HCL expression.
func (c Condition) String() string {
	switch c.Operator {
	case And, Or:
		if len(c.Terms) == 0 {
			return strconv.FormatBool(c.Operator == And)
		}
		terms := make([]string, len(c.Terms))
		for index, term := range c.Terms {
			terms[index] = term.String()
			if term.Operator == And || term.Operator == Or {
				terms[index] = "(" + terms[index] + ")"
			}
		}
		return strings.Join(terms, " "+string(c.Operator)+" ")
	case Not:
		if operator := c.Terms[0].Operator; operator == Contains || operator.MatchesText() {
			return "!" + c.Terms[0].String()
		}
		return "!(" + c.Terms[0].String() + ")"
	case Contains:
		operands := make([]string, len(c.Operands))
		for index, operand := range c.Operands {
			operands[index] = operand.String()
		}
		return "contains([" + strings.Join(operands, ", ") + "], " + reference(c.Attribute) + ")"
	case StrContains, StartsWith, EndsWith:
		return string(c.Operator) + "(" + reference(c.Attribute) + ", " + c.Operands[0].String() + ")"
	default:
		return reference(c.Attribute) + " " + string(c.Operator) + " " + c.Operands[0].String()
	}
}

// String returns the operand as an HCL expression.
func (o Operand) String() string {
	switch o.Kind {
	case NumberOperand:
		return o.Text
	case NullOperand:
		return "null"
	case AttributeOperand:
		return reference(AttributeName(o.Text))
	default:
		return Quote(o.Text)
	}
}

// isPlainName needs no regular expression, which would be most of the time of String.
func isPlainName(name AttributeName) bool {
	for index, character := range name {
		isLetter := 'a' <= character && character <= 'z' || 'A' <= character && character <= 'Z' || character == '_'
		if isDigit := '0' <= character && character <= '9'; !isLetter && (!isDigit || index == 0) {
			return false
		}
	}
	return name != ""
}

func reference(name AttributeName) string {
	if isPlainName(name) {
		return "node." + string(name)
	}
	return "node[" + Quote(string(name)) + "]"
}
