package yarn

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// The errors here say what to write. Whoever reports them shows the value.

func parseText(value string) (string, error) { return value, nil }

// parseClass returns a Java class's name without its package.
func parseClass(value string) (string, error) { return value[strings.LastIndex(value, ".")+1:], nil }

// parseList returns what stands between commas, without repeats.
func parseList(value string) ([]string, error) {
	var items []string
	seen := map[string]bool{"": true}
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); !seen[item] {
			items, seen[item] = append(items, item), true
		}
	}
	return items, nil
}

func parseBool(value string) (bool, error) {
	choice, err := oneOf("true", "false")(value)
	return choice == "true", err
}

// oneOf parses a choice in any letter case.
func oneOf(choices ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		index := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
		if index < 0 {
			return "", errors.New("write " + strings.Join(choices, " or "))
		}
		return choices[index], nil
	}
}

func parseWhole(value string) (int64, error) {
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return 0, errors.New("write a whole number, without a unit")
	}
	return number, nil
}

func parseCount(value string) (int64, error) {
	number, err := parseWhole(value)
	if err == nil && number < 0 {
		return 0, errors.New("write 0 or more")
	}
	return number, err
}

// parseNumber reads what Java does, which includes "0.5f".
func parseNumber(value string) (float64, error) {
	number, err := strconv.ParseFloat(strings.TrimRight(value, "fFdD"), 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) > math.MaxInt64 || strings.Contains(value, "_") {
		return 0, errors.New("write a number, such as 12.5")
	}
	return number, nil
}

func parseUnsigned(value string) (float64, error) {
	number, err := parseNumber(value)
	if err == nil && number < 0 {
		return 0, errors.New("write 0 or more")
	}
	return number, err
}

// parsePercent returns a part from 0 to 1.
func parsePercent(value string) (float64, error) {
	number, err := parseNumber(strings.TrimSpace(strings.TrimSuffix(value, "%")))
	if err != nil || number < 0 || number > 100 {
		return 0, errors.New("write a percentage from 0 to 100")
	}
	return number / 100, nil
}

const longestDuration = 36500 * 24 * time.Hour

// durationOf caps what stands for "never" at the longest duration of the language.
func durationOf(count int64, unit time.Duration) schema.Duration {
	return schema.Duration(time.Duration(min(max(count, 0), int64(longestDuration/unit))) * unit)
}

// jobsOf returns nil for a number so high that it stands for no limit.
func jobsOf(count int64) *int {
	const unlimited = 100_000_000
	if count >= unlimited {
		return nil
	}
	return new(int(count))
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func containsAny(name string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}
