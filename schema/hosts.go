package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// HostPattern names nodes: "gpu-07", "gpu-[01-16,20]" or "dgx-*". A range whose first
// number has leading zeros matches only numbers padded to that width.
type HostPattern string

// hostPart is a literal text, a star, or one number out of some ranges.
type hostPart struct {
	text   string
	ranges []hostRange
}

type hostRange struct{ first, last, width int }

const maxHostDigits = 9

var (
	hostPartPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[A-Za-z0-9._-]+|\*|\[[^\]]*\])`) })
	hostRangePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*(\d{1,9})(?:-(\d{1,9}))?\s*$`) })
)

// Matcher returns the test of whether the pattern names a node, or says why it is no pattern.
// Ranges are never expanded, so their size costs nothing.
func (p HostPattern) Matcher() (func(NodeName) bool, error) {
	parts, err := p.parse()
	if err != nil {
		return nil, err
	}
	// Each node is tried against every pool, and most differ from the start.
	prefix := string(p[:strings.IndexAny(string(p)+"*", "*[")])
	return func(name NodeName) bool {
		return strings.HasPrefix(string(name), prefix) && matchHost(parts, string(name))
	}, nil
}

// Names returns the names that a valid pattern spells out, which are none if it has a star.
// If there are more than most, it returns none and false, at no cost.
func (p HostPattern) Names(most int) ([]NodeName, bool) {
	parts, err := p.parse()
	if err != nil || strings.Contains(string(p), "*") {
		return nil, true
	}
	count, shortest := 1.0, 0
	for _, part := range parts {
		choices, width := part.size()
		count, shortest = count*choices, shortest+width
	}
	if shortest > MaxNameBytes {
		return nil, true
	}
	if count > float64(most) {
		return nil, false
	}
	return appendHosts(nil, make([]byte, 0, MaxNameBytes), parts), true
}

// size returns how many texts a part that is no star stands for, and the length of the shortest.
func (p hostPart) size() (choices float64, shortest int) {
	if p.ranges == nil {
		return 1, len(p.text)
	}
	shortest = maxHostDigits
	for _, r := range p.ranges {
		choices, shortest = choices+float64(r.last-r.first+1), min(shortest, r.width)
	}
	return choices, shortest
}

func appendHosts(names []NodeName, prefix []byte, parts []hostPart) []NodeName {
	if len(parts) == 0 {
		return append(names, NodeName(prefix))
	}
	if parts[0].ranges == nil {
		return appendHosts(names, append(prefix, parts[0].text...), parts[1:])
	}
	for _, r := range parts[0].ranges {
		for number := r.first; number <= r.last; number++ {
			names = appendHosts(names, fmt.Appendf(prefix, "%0*d", r.width, number), parts[1:])
		}
	}
	return names
}

func (p HostPattern) parse() ([]hostPart, error) {
	if len(p) > maxPatternBytes {
		return nil, fmt.Errorf("a host pattern is at most %d bytes long, and this one has %d", maxPatternBytes, len(p))
	}
	var parts []hostPart
	for rest := string(p); rest != "" || len(parts) == 0; {
		text := hostPartPattern().FindString(rest)
		if text == "" {
			return nil, fmt.Errorf(`%.80q is not a host pattern such as "gpu-07", "gpu-[01-16]" or "dgx-*"`, p)
		}
		part := hostPart{text: text}
		if text[0] == '[' {
			var err error
			if part.ranges, err = parseHostRanges(text[1 : len(text)-1]); err != nil {
				return nil, fmt.Errorf("in the host pattern %.80q, %w", p, err)
			}
		}
		parts, rest = append(parts, part), rest[len(text):]
	}
	return parts, nil
}

func parseHostRanges(list string) ([]hostRange, error) {
	var ranges []hostRange
	for text := range strings.SplitSeq(list, ",") {
		bounds := hostRangePattern().FindStringSubmatch(text)
		if bounds == nil {
			return nil, fmt.Errorf(`%.40q is not a number or a range such as "01-16"`, text)
		}
		first, _ := strconv.Atoi(bounds[1])
		last := first
		if bounds[2] != "" {
			last, _ = strconv.Atoi(bounds[2])
		}
		if first > last {
			return nil, fmt.Errorf(`the range %q is reversed: write "%s-%s"`, text, bounds[2], bounds[1])
		}
		ranges = append(ranges, hostRange{first, last, len(bounds[1])})
	}
	return ranges, nil
}

// matchHost tracks every offset in name that the parts so far can reach, so it never backtracks.
func matchHost(parts []hostPart, name string) bool {
	offsets := []int{0}
	for _, part := range parts {
		var next []int
		for _, start := range offsets {
			next = part.appendEnds(next, name, start)
			if part.text == "*" {
				break
			}
		}
		if len(next) == 0 {
			return false
		}
		slices.Sort(next)
		offsets = slices.Compact(next)
	}
	return offsets[len(offsets)-1] == len(name)
}

func (p hostPart) appendEnds(ends []int, name string, start int) []int {
	switch {
	case p.text == "*":
		for end := start; end <= len(name); end++ {
			ends = append(ends, end)
		}
	case p.ranges != nil:
		number := 0
		for end := start; end < min(len(name), start+maxHostDigits) && '0' <= name[end] && name[end] <= '9'; end++ {
			number = number*10 + int(name[end]-'0')
			digits := end + 1 - start
			if slices.ContainsFunc(p.ranges, func(r hostRange) bool {
				return r.first <= number && number <= r.last && (digits == r.width || digits > r.width && name[start] != '0')
			}) {
				ends = append(ends, end+1)
			}
		}
	case strings.HasPrefix(name[start:], p.text):
		ends = append(ends, start+len(p.text))
	}
	return ends
}
