package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/clusterctl/clusterctl/schema"
)

// csvCells is a row of a fleet or a workload, by column.
type csvCells map[string]string

// csvSheet is a fleet or a workload, whose columns depend on what its rows hold.
type csvSheet struct {
	rows []csvCells
	// used has the columns in which some cell is not empty, and deviceTypes those that are device types.
	used, deviceTypes map[string]bool
}

// add takes a row, and gives it a cell for each resource.
func (s *csvSheet) add(cells csvCells, resources schema.Amount) {
	if s.rows == nil {
		s.used, s.deviceTypes = make(map[string]bool), make(map[string]bool)
	}
	for resource, quantity := range resources {
		column := string(resource)
		if resource.IsDeviceType() {
			// Without an apostrophe, a column is read in lower case, and is a device type only if it has a domain.
			if vendor, _, _ := strings.Cut(column, "/"); column != strings.ToLower(column) || !strings.Contains(vendor, ".") {
				column = "'" + column
			}
			s.deviceTypes[column] = true
		}
		cells[column] = resource.Format(quantity)
	}
	row := make(csvCells)
	for column, cell := range cells {
		if cell != "" {
			row[column], s.used[column] = cell, true
		}
	}
	s.rows = append(s.rows, row)
}

// csv writes the columns that are always there, the device types, and those of the rare ones that are used.
func (s *csvSheet) csv(always, rare []string) string {
	used := slices.DeleteFunc(slices.Clone(rare), func(column string) bool { return !s.used[column] })
	header := slices.Concat(always, slices.Sorted(maps.Keys(s.deviceTypes)), used)
	rows := table{header}
	for _, cells := range s.rows {
		row := make([]string, len(header))
		for position, column := range header {
			row[position] = cells[column]
		}
		rows.add(row...)
	}
	return rows.csv()
}

// csvName also keeps a row from being refused as the sum of the others.
func csvName[Name ~string](name Name) string {
	if slices.Contains([]string{"total", "totals", "subtotal", "sum"}, strings.ToLower(string(name))) {
		return "'" + string(name)
	}
	return csvText(name)
}

// csvJSON returns a value as one line, which is safe for a terminal.
func csvJSON[Value []schema.Placement | schema.Attributes | map[schema.RoleName]schema.Role](value Value) string {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // These hold only texts and whole numbers.
	for _, character := range strings.TrimSpace(encoded.String()) {
		if unicode.IsPrint(character) {
			safe.WriteRune(character)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// caveat returns a warning about some jobs or nodes, or none if there are none.
func caveat(noun string, names []string, text string) []string {
	const mostNamed = 5
	if len(names) == 0 {
		return nil
	}
	named := strings.Join(names[:min(len(names), mostNamed)], ", ")
	if len(names) > mostNamed {
		named += ", ..."
	}
	return []string{fmt.Sprintf("%s (%s): %s", Count(len(names), noun), named, text)}
}
