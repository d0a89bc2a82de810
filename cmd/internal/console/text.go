package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Safe returns text on one line, with an escape such as \x1b for each character that a
// terminal would obey instead of showing.
func Safe[Text ~string](text Text) string {
	var safe strings.Builder
	for _, character := range text {
		if unicode.IsGraphic(character) {
			safe.WriteRune(character)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return safe.String()
}

// PrintJSON writes a result as one indented document, which is safe for a terminal too.
func PrintJSON[Result any](c *Console, result Result) error { return printJSON(c, result, "  ") }

// PrintJSONLine is PrintJSON on one line.
func PrintJSONLine[Result any](c *Console, result Result) error { return printJSON(c, result, "") }

func printJSON[Result any](c *Console, result Result, indent string) error {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	var safe strings.Builder
	safe.Grow(document.Len())
	for _, character := range document.String() {
		if character == '\n' || unicode.IsGraphic(character) {
			safe.WriteRune(character)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return c.Print(safe.String())
}

// Color is a terminal's code for a way to show text.
type Color string

// The colours.
const (
	Bold   Color = "1"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
)

// Palette paints text, or leaves it plain.
type Palette struct{ Enabled bool }

// Paint returns text in a colour.
func (p Palette) Paint(color Color, text string) string {
	if !p.Enabled {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}
