// Package render writes the API's answers for people. What it returns is safe for a terminal.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/schema"
)

// table is rows of cells, of which any may hold users' text.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// field adds a label and its value, unless that is empty.
func (t *table) field(label, value string) {
	if value != "" {
		t.add(label+":", value)
	}
}

// withoutBlank drops the column with that heading if no row has anything in it.
func (t table) withoutBlank(heading string) table {
	column := slices.Index(t[0], heading)
	if !slices.ContainsFunc(t[1:], func(row []string) bool { return row[column] != "" }) {
		for index, row := range t {
			t[index] = slices.Delete(row, column, column+1)
		}
	}
	return t
}

// unlessEmpty is String, or empty for a table that has only its header.
func (t table) unlessEmpty() string {
	if len(t) < 2 {
		return ""
	}
	return t.String()
}

// String aligns the columns. An empty cell is a dash, except at the end of a row.
func (t table) String() string {
	var aligned, trimmed strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t {
		last := len(row) - 1
		for _, cell := range row[:last] {
			fmt.Fprint(writer, cmp.Or(console.Safe(cell), "-"), "\t")
		}
		fmt.Fprintln(writer, console.Safe(row[last]))
	}
	_ = writer.Flush() // A strings.Builder takes every write.
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// Count returns a number and its noun, as in "1 job" and "2 jobs".
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return strconv.Itoa(number) + " " + noun
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func joinTexts[Text ~string](texts []Text, separator string) string {
	parts := make([]string, len(texts))
	for index, text := range texts {
		parts[index] = string(text)
	}
	return strings.Join(parts, separator)
}

// quantity rounds memory to a tenth of its largest unit, and is exact otherwise.
func quantity(resource schema.Resource, value schema.Quantity) string {
	if resource != schema.Memory || value < 1024 {
		return resource.Format(value)
	}
	size, prefixes := float64(value)/1024, "KMGTPE"
	for size >= 1024 {
		size, prefixes = size/1024, prefixes[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + prefixes[:1] + "iB"
}

func amount(of schema.Amount) string {
	var parts []string
	for _, resource := range of.Resources() {
		parts = append(parts, quantity(resource, of[resource])+" "+string(resource))
	}
	return strings.Join(parts, ", ")
}

// fraction is as in "3/8", or empty where there is none of the resource.
func fraction(resource schema.Resource, allocated, capacity schema.Amount) string {
	if allocated[resource] == 0 && capacity[resource] == 0 {
		return ""
	}
	return quantity(resource, allocated[resource]) + "/" + quantity(resource, capacity[resource])
}

func usage(allocated, capacity schema.Amount) string {
	var parts []string
	for _, resource := range capacity.Resources() {
		if part := fraction(resource, allocated, capacity); part != "" {
			parts = append(parts, part+" "+string(resource))
		}
	}
	return strings.Join(parts, ", ")
}

// age keeps the two largest units, as in "3h12m".
func age(elapsed time.Duration) string {
	precision := time.Second
	if elapsed >= 24*time.Hour {
		precision = time.Hour
	} else if elapsed >= time.Hour {
		precision = time.Minute
	}
	return schema.Duration(max(elapsed, 0).Truncate(precision)).String()
}

func moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format("2006-01-02 15:04:05 MST")
}

// spans writes ascending numbers as in "0-3,6".
func spans(numbers []int) string {
	var parts []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := strconv.Itoa(numbers[first])
		if last > first {
			part += "-" + strconv.Itoa(numbers[last])
		}
		parts, first = append(parts, part), last+1
	}
	return strings.Join(parts, ",")
}

// tally writes counts by state in the given order, as in "3 running, 1 pending".
func tally[State ~string](counts map[State]int, order ...State) string {
	var parts []string
	for _, state := range order {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
