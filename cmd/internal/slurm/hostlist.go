package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/schema"
)

// maxHosts bounds the names that a list may stand for.
const maxHosts = 100_000

// expandHosts returns the names in a list such as "gpu-[01-03,07],login", in its order.
func expandHosts(list string) (names []schema.NodeName, _ error) {
	isInRange := false
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == '\n' }) {
		start := 0
		for index, next := range item + "," {
			isInRange = next == '[' || isInRange && next != ']'
			if isInRange || next != ',' && !unicode.IsSpace(next) {
				continue
			}
			more, err := expandPattern(schema.HostPattern(item[start:index]), maxHosts-len(names))
			if err != nil {
				return nil, err
			}
			names, start = append(names, more...), index+utf8.RuneLen(next)
		}
		if isInRange {
			return nil, errors.New("a host list has a [ that is not closed")
		}
	}
	return names, nil
}

func expandPattern(pattern schema.HostPattern, most int) ([]schema.NodeName, error) {
	if pattern == "" {
		return nil, nil
	}
	if _, err := pattern.Matcher(); err != nil {
		return nil, err
	}
	names, fits := pattern.Names(most)
	switch {
	case !fits:
		return nil, fmt.Errorf("a host list names at most %d nodes", maxHosts)
	case len(names) == 0:
		return nil, fmt.Errorf("%.80q names no node", pattern)
	}
	return names, nil
}

// readHosts is expandHosts for an option's value, which names a file if it has a slash.
func readHosts(text string) ([]schema.NodeName, error) {
	if !strings.Contains(text, "/") {
		return expandHosts(text)
	}
	content, err := os.ReadFile(text)
	if err != nil {
		return nil, err
	}
	return expandHosts(string(content))
}

// maxGroupBytes keeps the ranges in one pair of brackets well within what a host pattern may have.
const maxGroupBytes = 500

// compressHosts undoes expandHosts. It keeps the order, since the first name is the node that runs the script.
func compressHosts(names []schema.NodeName) string {
	var items []string
	for len(names) > 0 {
		prefix, _ := splitNumber(names[0])
		var ranges []string
		count := 0
		for size := 0; count < len(names) && size < maxGroupBytes; {
			own, first := splitNumber(names[count])
			if own != prefix || first == "" {
				break
			}
			length := lengthOfRun(names[count:])
			if _, last := splitNumber(names[count+length-1]); length > 1 {
				first += "-" + last
			}
			ranges, count, size = append(ranges, first), count+length, size+len(first)+1
		}
		if count <= 1 {
			items, names = append(items, string(names[0])), names[1:]
			continue
		}
		items, names = append(items, prefix+"["+strings.Join(ranges, ",")+"]"), names[count:]
	}
	return strings.Join(items, ",")
}

// compareHosts puts n9 before n10.
func compareHosts(a, b schema.NodeName) int {
	prefixA, digitsA := splitNumber(a)
	prefixB, digitsB := splitNumber(b)
	return cmp.Or(cmp.Compare(prefixA, prefixB), cmp.Compare(len(digitsA), len(digitsB)), cmp.Compare(a, b))
}

// splitNumber cuts off the digits at a name's end, of which a range takes at most nine.
func splitNumber(name schema.NodeName) (prefix, digits string) {
	at := max(len(strings.TrimRight(string(name), "0123456789")), len(name)-9)
	return string(name[:at]), string(name[at:])
}

// lengthOfRun counts the names from the first on whose numbers rise by one, and are padded as the first is.
func lengthOfRun(names []schema.NodeName) (length int) {
	prefix, digits := splitNumber(names[0])
	first, _ := strconv.Atoi(digits)
	for length < len(names) && first+length < 1e9 && string(names[length]) == fmt.Sprintf("%s%0*d", prefix, len(digits), first+length) {
		length++
	}
	return length
}

// compressCounts writes a number for each node, as in "8(x2),4".
func compressCounts(counts []int) string {
	var items []string
	for len(counts) > 0 {
		same := 1
		for same < len(counts) && counts[same] == counts[0] {
			same++
		}
		item := strconv.Itoa(counts[0])
		if same > 1 {
			item += fmt.Sprintf("(x%d)", same)
		}
		items, counts = append(items, item), counts[same:]
	}
	return strings.Join(items, ",")
}

// spread divides tasks among nodes evenly, with the rest on the first ones.
func spread(tasks, nodes int) []int {
	counts := slices.Repeat([]int{tasks / nodes}, nodes)
	for node := range tasks % nodes {
		counts[node]++
	}
	return counts
}

func divideUp(total, parts int) int { return (total + parts - 1) / parts }

func joinNumbers(numbers []int) string {
	texts := make([]string, len(numbers))
	for index, number := range numbers {
		texts[index] = strconv.Itoa(number)
	}
	return strings.Join(texts, ",")
}
