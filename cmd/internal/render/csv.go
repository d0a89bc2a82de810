package render

import (
	"encoding/csv"
	"strings"
)

// csvText keeps a spreadsheet from reading users' text as a formula, by an apostrophe before it.
// Text that starts with an apostrophe gets one too, so that a reader can take exactly one away.
func csvText[Text ~string](text Text) string {
	if start := strings.TrimLeft(string(text), " "); start != "" && strings.ContainsAny(start[:1], "=+-@'\t\r\n") {
		return "'" + string(text)
	}
	return string(text)
}

// csv returns the table as CSV. Cells that hold users' text must have been through csvText.
func (t table) csv() string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(t) // A strings.Builder takes every write.
	return text.String()
}
