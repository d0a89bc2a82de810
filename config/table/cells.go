package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/schema"
)

// apostrophe, at the start of a cell, says that the rest is text as it stands. It keeps a
// spreadsheet from reading a formula there.
const apostrophe = "'"

func literal(cell string) string { return strings.TrimPrefix(cell, apostrophe) }

// parseJSON reads a cell that holds one value, with no field that the value's type lacks.
func parseJSON[Value any](cell, example string) (value Value, err error) {
	decoder := json.NewDecoder(strings.NewReader(cell))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return value, nil
		}
		err = errors.New("more follows the first value")
	}
	return value, fmt.Errorf("write JSON such as %s: %.200w", example, err)
}

var groupedPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[1-9]\d{0,2}([.,])\d{3}(\D|$)`) })

// decimal returns a cell that starts with a number, with a point for its decimal comma. It
// refuses 1,024, and 1.024 too where the separator suggests that points may group thousands.
func (s *sheet) decimal(cell string) (string, error) {
	if parts := groupedPattern().FindStringSubmatch(cell); parts != nil && (parts[1] == "," || s.separator != ',') {
		return "", fmt.Errorf("%.40q may be thousands or a fraction: write thousands without a separator, and a fraction with a fourth decimal", cell)
	}
	if strings.Count(cell, ",") == 1 && !strings.Contains(cell, ".") {
		return strings.Replace(cell, ",", ".", 1), nil
	}
	return cell, nil
}

func (s *sheet) quantity(resource schema.Resource, cell string) (schema.Quantity, error) {
	cell, err := s.decimal(cell)
	if err != nil {
		return 0, err
	}
	return resource.Parse(cell)
}

var integerPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([-+]?\d+)(\.0+)?$`) })

// integer also takes 2.0, which is how programs write a column that has empty cells.
func (s *sheet) integer(cell string) (int, error) {
	plain, err := s.decimal(cell)
	if err != nil {
		return 0, err
	}
	if parts := integerPattern().FindStringSubmatch(plain); parts != nil {
		if number, err := strconv.ParseInt(parts[1], 10, 32); err == nil {
			return int(number), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a whole number of up to 9 digits", cell)
}

// indexWords splits a list of indexes. A lone one may be 2.0, as for integer.
func indexWords(cell string) []string { return strings.Fields(strings.TrimSuffix(cell, ".0")) }

func parseBool(cell string) (bool, error) {
	switch strings.ToLower(cell) {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", cell)
}

// namesDeviceType asks for a domain before the slash, unlike "cost/hour", or for an apostrophe.
func namesDeviceType(column string) bool {
	vendor, _, _ := strings.Cut(column, "/")
	return schema.CheckDeviceType(schema.Resource(literal(column))) == nil && strings.ContainsAny(vendor, "."+apostrophe)
}

// namesSum reports whether a row of this name is probably the sum of others.
func namesSum(name string) bool {
	return slices.Contains([]string{"total", "totals", "subtotal", "grand total", "sum"}, strings.ToLower(strings.TrimSuffix(name, ":")))
}
