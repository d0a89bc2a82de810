package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/syntax"
	"github.com/clusterctl/clusterctl/schema"
)

// The functions named of... return the source of a value.

const (
	// maxInlineBytes is the length of the longest list or object that stays on one line.
	maxInlineBytes = 80
	// maxSigils keeps a text within the limit on its parts: each $ or % can start two.
	maxSigils = 5000
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

	templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")
	// sigilCodes respells what schema.Quote returns.
	sigilCodes = strings.NewReplacer("$${", `\u0024{`, "%%{", `\u0025{`, "$", `\u0024`, "%", `\u0025`)

	ofPool      = referenceTo[schema.PoolName](schema.NodePoolBlock)
	ofPlacement = referenceTo[schema.PlacementName](schema.PlacementBlock)
)

func referenceTo[Name ~string](kind schema.BlockType) func(Name) string {
	return func(name Name) string {
		if identifier.MatchString(string(name)) {
			return string(kind) + "." + string(name)
		}
		return string(kind) + "[" + schema.Quote(string(name)) + "]"
	}
}

func ofText[Text ~string](value Text) string {
	text := string(value)
	if strings.Count(text, "$")+strings.Count(text, "%") > maxSigils {
		return sigilCodes.Replace(schema.Quote(text))
	}
	if source, exact := heredoc(text); exact {
		return source
	}
	return schema.Quote(text)
}

// heredoc suits a text of several whole lines, such as a script. The parser decides whether
// it is exact, since a heredoc has no escape for its end marker or for a margin.
func heredoc(text string) (source string, exact bool) {
	needsEscape := func(character rune) bool {
		return character != '\n' && character != '\t' && !unicode.IsPrint(character)
	}
	if !strings.HasSuffix(text, "\n") || strings.Count(text, "\n") < 2 || strings.ContainsFunc(text, needsEscape) {
		return "", false
	}
	source = "<<-EOT\n" + indented(templateEscapes.Replace(text)) + "EOT"
	expression, mistakes := syntax.ParseExpression("", source+"\n")
	if mistakes.HasErrors() || expression.Range().End.Byte != len(source) {
		return "", false
	}
	value, mistakes := expression.Value(nil)
	return source, !mistakes.HasErrors() && value.Type() == cty.String && value.AsString() == text
}

// indented moves every line in that is not empty, which leaves the meaning of a heredoc as it is.
func indented(source string) string {
	var moved strings.Builder
	for line := range strings.Lines(source) {
		if line != "\n" {
			moved.WriteString("  ")
		}
		moved.WriteString(line)
	}
	return moved.String()
}

func ofStringer[Value fmt.Stringer](value Value) string { return schema.Quote(value.String()) }

func ofBool(value bool) string { return strconv.FormatBool(value) }

func ofWhole[Number ~int](number Number) string { return strconv.Itoa(int(number)) }

func ofFraction(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// ofWholeOrText is for a port or a GPU, which a person writes as a number where it is one.
func ofWholeOrText[Text ~string](text Text) string {
	if number, err := strconv.Atoi(string(text)); err == nil && strconv.Itoa(number) == string(text) {
		return string(text)
	}
	return ofText(text)
}

func ofMemory(bytes schema.Quantity) string { return ofQuantity(schema.Memory, bytes) }

func ofQuantity(resource schema.Resource, quantity schema.Quantity) string {
	if resource == schema.Memory && quantity != 0 {
		return schema.Quote(resource.Format(quantity))
	}
	return resource.Format(quantity)
}

func ofList[Element any](list []Element, source func(Element) string) string {
	items := make([]string, len(list))
	for index, element := range list {
		items[index] = source(element)
	}
	if line, fits := inline(items); fits {
		return "[" + line + "]"
	}
	for index, item := range items {
		switch isHeredoc := strings.Contains(item, "\n"); {
		case !isHeredoc:
			items[index] += ","
		case index < len(items)-1:
			items[index] += "\n," // The end marker has its line to itself.
		}
	}
	return "[\n" + indented(strings.Join(items, "\n")) + "\n]"
}

func ofObject[Key ~string](keys []Key, source func(Key) string) string {
	items := make([]string, len(keys))
	for index, key := range keys {
		name := string(key)
		if !identifier.MatchString(name) || name == "for" { // It would start a loop.
			name = schema.Quote(name)
		}
		items[index] = name + " = " + source(key)
	}
	if line, fits := inline(items); fits {
		return "{ " + line + " }"
	}
	return "{\n" + indented(strings.Join(items, "\n")) + "\n}"
}

func inline(items []string) (line string, fits bool) {
	line = strings.Join(items, ", ")
	return line, len(line) <= maxInlineBytes && !strings.Contains(line, "\n")
}
