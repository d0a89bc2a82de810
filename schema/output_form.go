package schema

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var identifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`) })

func isIdentifier(text string) bool { return identifier().MatchString(text) }

// String returns the value as HCL on one line, in printable characters.
func (v OutputValue) String() string {
	var text strings.Builder
	writeValue(&text, v.decoded(), "")
	return text.String()
}

// Indented is String with a line for each element of a list or a map.
func (v OutputValue) Indented() string {
	var text strings.Builder
	writeValue(&text, v.decoded(), "\n")
	return text.String()
}

// Entries returns each value of a map as String does. It is empty for what is no map.
func (v OutputValue) Entries() map[string]string {
	values, _ := v.decoded().(map[string]any)
	entries := make(map[string]string, len(values))
	for key, value := range values {
		var text strings.Builder
		writeValue(&text, value, "")
		entries[key] = text.String()
	}
	return entries
}

// Raw returns a text without its quotes, or a number or a bool as it is written. Other values have no such form.
func (v OutputValue) Raw() (text string, hasRawForm bool) {
	switch value := v.decoded().(type) {
	case nil, []any, map[string]any:
		return "", false
	default:
		return fmt.Sprint(value), true
	}
}

// writeValue writes a decoded value. newline is a line break with the indent of the value's own
// line, or empty to keep all on one line.
func writeValue(text *strings.Builder, value any, newline string) {
	switch typed := value.(type) {
	case nil:
		text.WriteString("null")
	case string:
		text.WriteString(Quote(typed))
	case []any:
		writeList(text, typed, newline)
	case map[string]any:
		writeMap(text, typed, newline)
	default:
		fmt.Fprint(text, typed)
	}
}

func writeList(text *strings.Builder, list []any, newline string) {
	text.WriteString("[")
	for index, element := range list {
		if newline == "" && index > 0 {
			text.WriteString(", ")
		}
		text.WriteString(deeper(newline))
		writeValue(text, element, deeper(newline))
		if newline != "" {
			text.WriteString(",")
		}
	}
	if len(list) > 0 {
		text.WriteString(newline)
	}
	text.WriteString("]")
}

func writeMap(text *strings.Builder, values map[string]any, newline string) {
	if len(values) == 0 {
		text.WriteString("{}")
		return
	}
	first, between, last := " ", ", ", " "
	if newline != "" {
		first, between, last = deeper(newline), deeper(newline), newline
	}
	text.WriteString("{" + first)
	for index, key := range slices.Sorted(maps.Keys(values)) {
		if index > 0 {
			text.WriteString(between)
		}
		// Every key is quoted, as Terraform does, so that none is read as the keyword "for".
		text.WriteString(Quote(key) + " = ")
		writeValue(text, values[key], deeper(newline))
	}
	text.WriteString(last + "}")
}

func deeper(newline string) string {
	if newline == "" {
		return ""
	}
	return newline + "  "
}
