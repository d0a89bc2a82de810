package slurm

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
)

// field is one thing that a list can show of a row.
type field[Row any] struct {
	// letter is its code in --format, and names are its own in --Format or sacct's --format, with spaces between them.
	letter byte
	names  string
	title  string
	value  func(Row) string
	// width is the one that it has in sacct, where a negative one aligns to the left.
	width int
}

// column is a field with its place in a line.
type column[Row any] struct {
	field[Row]
	// size is 0 for as wide as each value, and fitsAll for as wide as the widest.
	size    int
	isRight bool
	// suffix follows the value. A column with no field is only that.
	suffix string
}

const (
	fitsAll = -1
	// maxColumnSize keeps a mistyped width from filling the memory.
	maxColumnSize = 10_000
)

var formatPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)%(\.?)(#|\d*)(.?)([^%]*)`) })

// parseFormat reads one such as "%.18i %t".
func parseFormat[Row any](text string, fields []field[Row]) ([]column[Row], error) {
	prefix, _, _ := strings.Cut(text, "%")
	columns := []column[Row]{{suffix: prefix}}
	for _, match := range formatPattern().FindAllStringSubmatch(text, -1) {
		at := slices.IndexFunc(fields, func(each field[Row]) bool { return each.letter != 0 && string(each.letter) == match[3] })
		switch {
		case match[3] == "%":
			columns = append(columns, column[Row]{suffix: "%" + match[4]})
			continue
		case at < 0 || strings.HasPrefix(match[3]+match[4], "all"):
			return nil, fmt.Errorf("the field %%%s is not supported", match[3])
		}
		size, _ := strconv.Atoi(match[2])
		if match[2] == "#" {
			size = fitsAll
		}
		columns = append(columns, column[Row]{field: fields[at], size: min(size, maxColumnSize), isRight: match[1] != "", suffix: match[4]})
	}
	return columns, nil
}

func findField[Row any](name string, fields []field[Row]) (field[Row], error) {
	name = strings.ToLower(name)
	// A whole name wins over the beginning of another.
	for _, matches := range []func(string) bool{
		func(each string) bool { return each == name },
		func(each string) bool { return len(name) > 2 && strings.HasPrefix(each, name) },
	} {
		if at := slices.IndexFunc(fields, func(each field[Row]) bool { return slices.ContainsFunc(strings.Fields(each.names), matches) }); at >= 0 {
			return fields[at], nil
		}
	}
	return field[Row]{}, fmt.Errorf("the field %.40q is not supported", name)
}

// parseLongFormat reads one such as "JobID:.10,State:|".
func parseLongFormat[Row any](text string, fields []field[Row]) (columns []column[Row], _ error) {
	for item := range strings.SplitSeq(text, ",") {
		name, shape, hasShape := strings.Cut(item, ":")
		found, err := findField(name, fields)
		if err != nil {
			return nil, err
		}
		next := column[Row]{field: found, size: 20}
		if hasShape {
			shape, next.isRight = strings.CutPrefix(shape, ".")
			next.suffix = strings.TrimLeft(shape, "0123456789")
			next.size, _ = strconv.Atoi(strings.TrimSuffix(shape, next.suffix))
		}
		next.size = min(next.size, maxColumnSize)
		columns = append(columns, next)
	}
	return columns, nil
}

// readColumns reads --format or --Format, or else takes a default.
func readColumns[Row any](g *given, fields []field[Row], usual string) []column[Row] {
	if g.has("Format") {
		return read(g, "Format", func(text string) ([]column[Row], error) { return parseLongFormat(text, fields) })
	}
	columns, err := parseFormat(cmp.Or(g.text("format"), usual), fields)
	g.refuse("format", err)
	return columns
}

// fit pads or cuts a text to a number of characters.
func fit(text string, size int, isRight bool) string {
	switch {
	case size == 0:
		return text
	case isRight:
		return fmt.Sprintf("%*.*s", size, size, text)
	default:
		return fmt.Sprintf("%-*.*s", size, size, text)
	}
}

// cellsOf returns a column's title, and its value in each row.
func (c column[Row]) cellsOf(rows []Row) []string {
	cells := make([]string, 1+len(rows))
	if c.value != nil {
		cells[0] = c.title
		for index, row := range rows {
			cells[1+index] = console.Safe(c.value(row))
		}
	}
	return cells
}

func render[Row any](columns []column[Row], rows []Row, hasHeader bool) string {
	lines := make([]string, 1+len(rows))
	for _, each := range columns {
		cells, size := each.cellsOf(rows), each.size
		if size == fitsAll {
			size = len(slices.MaxFunc(cells, func(a, b string) int { return cmp.Compare(len(a), len(b)) }))
		}
		for index, cell := range cells {
			lines[index] += fit(cell, size, each.isRight) + each.suffix
		}
	}
	if !hasHeader {
		lines = lines[1:]
	}
	return strings.Join(append(lines, ""), "\n")
}

// sortBy orders rows by a list of letters such as "P,-t". Values that begin with numbers are ordered by those.
func sortBy[Row any](rows []Row, list string, fields []field[Row]) error {
	for _, key := range slices.Backward(strings.FieldsFunc(list, func(r rune) bool { return r == ',' })) {
		letter := strings.TrimLeft(key, "+-")
		at := slices.IndexFunc(fields, func(each field[Row]) bool { return each.letter != 0 && string(each.letter) == letter })
		if at < 0 {
			return fmt.Errorf("the field %.10q is not supported", letter)
		}
		slices.SortStableFunc(rows, func(a, b Row) int {
			if key[0] == '-' {
				a, b = b, a
			}
			x, y := fields[at].value(a), fields[at].value(b)
			if strings.IndexAny(x, "0123456789") == 0 && strings.IndexAny(y, "0123456789") == 0 {
				return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
			}
			return cmp.Compare(x, y)
		})
	}
	return nil
}
