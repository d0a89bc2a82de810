package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// row is one line of a trace. Its first mistake is kept in err.
type row struct {
	header, cells []string
	err           error
}

func (r *row) text(column string) string {
	index := slices.Index(r.header, column)
	if index < 0 {
		r.fail(fmt.Errorf("there is no column %q", column))
		return ""
	}
	return r.cells[index]
}

// name refuses what a row of totals has there.
func (r *row) name(column string) string {
	text := r.text(column)
	if text == "" || strings.EqualFold(text, "total") {
		r.fail(fmt.Errorf("%s is %q, and not a name", column, text))
	}
	return text
}

func (r *row) number(column string) int {
	number, err := strconv.ParseUint(r.text(column), 10, 31)
	if err != nil {
		r.fail(fmt.Errorf("%s is %.40q, and not a whole number", column, r.text(column)))
	}
	return int(number)
}

func (r *row) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// asPublished ends each complaint about a file's content.
const asPublished = "; give the file as it was published, with commas between its cells"

func readTable[Item any](path string, read func(*row) Item) ([]Item, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	lines, err := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop))).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", path, err, asPublished)
	}
	if len(lines) < 2 {
		return nil, fmt.Errorf("%s has no rows%s", path, asPublished)
	}
	items := make([]Item, len(lines)-1)
	for index := range items {
		next := row{header: lines[0], cells: lines[index+1]}
		if items[index] = read(&next); next.err != nil {
			return nil, fmt.Errorf("%s, row %d: %w%s", path, index+2, next.err, asPublished)
		}
	}
	return items, nil
}
