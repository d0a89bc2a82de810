package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Port is a TCP and UDP port number, from 1 to MaxPort.
type Port int

// MaxPort is the highest port.
const MaxPort Port = 65535

// PortSpan is the ports from First to Last, both included.
type PortSpan struct{ First, Last Port }

// String returns the span as in "9000-9100", or "8080" for one port.
func (s PortSpan) String() string {
	if s.First == s.Last {
		return strconv.Itoa(int(s.First))
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}

// PortSet is a set of ports, as ascending spans that do not touch. Make one with NewPortSet.
// In JSON it is a list of texts such as "9000-9100".
type PortSet []PortSpan

// NewPortSet returns the union of the spans.
func NewPortSet(spans ...PortSpan) PortSet {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, func(a, b PortSpan) int { return cmp.Compare(a.First, b.First) })
	var set PortSet
	for _, span := range spans {
		if last := len(set) - 1; last >= 0 && span.First <= set[last].Last+1 {
			set[last].Last = max(set[last].Last, span.Last)
		} else {
			set = append(set, span)
		}
	}
	return set
}

// ParsePortSet reads "8080", "9000-9100" or a comma list such as "[1-3],[5-10]".
func ParsePortSet(text string) (PortSet, error) {
	var spans []PortSpan
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if strings.HasPrefix(part, "[") && strings.HasSuffix(part, "]") {
			part = part[1 : len(part)-1]
		}
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || first == 0 || last == 0 {
			return nil, fmt.Errorf(`%.40q is not a port from 1 to %d, or a range of them such as "9000-9100"`, part, MaxPort)
		}
		if first > last {
			return nil, fmt.Errorf(`the port range %.40q is reversed: write "%d-%d"`, part, last, first)
		}
		spans = append(spans, PortSpan{Port(first), Port(last)})
	}
	return NewPortSet(spans...), nil
}

// check says why the set holds something other than ports.
func (p PortSet) check() error {
	for _, span := range p {
		if span.First < 1 || span.First > span.Last || span.Last > MaxPort {
			return fmt.Errorf("%s is not a range of ports from 1 to %d", span, MaxPort)
		}
	}
	return nil
}

// Covers reports whether every port of span is in the set.
func (p PortSet) Covers(span PortSpan) bool {
	index, _ := slices.BinarySearchFunc(p, span.First, func(s PortSpan, port Port) int { return cmp.Compare(s.Last, port) })
	return index < len(p) && p[index].First <= span.First && span.Last <= p[index].Last
}

// Without returns the ports of p that are not in other.
func (p PortSet) Without(other PortSet) PortSet {
	var rest PortSet
	for _, span := range p {
		for len(other) > 0 && other[0].First <= span.Last {
			if other[0].First > span.First {
				rest = append(rest, PortSpan{span.First, other[0].First - 1})
			}
			span.First = max(span.First, other[0].Last+1)
			if span.First > span.Last {
				break
			}
			other = other[1:]
		}
		if span.First <= span.Last {
			rest = append(rest, span)
		}
	}
	return rest
}

// Texts returns each span as text.
func (p PortSet) Texts() []string {
	texts := make([]string, len(p))
	for index, span := range p {
		texts[index] = span.String()
	}
	return texts
}

// MarshalJSON implements json.Marshaler.
func (p PortSet) MarshalJSON() ([]byte, error) { return json.Marshal(p.Texts()) }

// UnmarshalJSON implements json.Unmarshaler.
func (p *PortSet) UnmarshalJSON(data []byte) error {
	var texts []string
	err := json.Unmarshal(data, &texts)
	*p = nil
	if err == nil && len(texts) > 0 {
		*p, err = ParsePortSet(strings.Join(texts, ","))
	}
	return err
}
