package schema

import (
	"slices"
	"strings"
	"testing"
)

func TestHostNames(t *testing.T) {
	for pattern, want := range map[HostPattern][]NodeName{
		"gpu-07":          {"gpu-07"},
		"gpu-[08-10, 3]":  {"gpu-08", "gpu-09", "gpu-10", "gpu-3"},
		"n[9-10]":         {"n9", "n10"},
		"r[1-2]n[01-02]x": {"r1n01x", "r1n02x", "r2n01x", "r2n02x"},
		"dgx-[1-9]-*":     nil,
		HostPattern(strings.Repeat("x", MaxNameBytes) + "[1-2]"): nil,
	} {
		names, fits := pattern.Names(4)
		matches, err := pattern.Matcher()
		if !fits || !slices.Equal(names, want) || err != nil || slices.ContainsFunc(names, func(name NodeName) bool { return !matches(name) }) {
			t.Errorf("%s spells %q, %t, %v; want %q, each of which it matches", pattern, names, fits, err, want)
		}
	}
	for _, pattern := range []HostPattern{"n[1-5]", "n[1-2]-[1-3]", HostPattern("n" + strings.Repeat("[0-999999999]", 200))} {
		if names, fits := pattern.Names(4); fits || names != nil {
			t.Errorf("%.40s spells %q within a bound of 4", pattern, names)
		}
	}
}
