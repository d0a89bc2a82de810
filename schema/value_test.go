package schema

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQuantities(t *testing.T) {
	for _, each := range []struct {
		resource   Resource
		text, want string // want is empty for a refusal
	}{
		{CPU, " 0.50", "0.5"}, {CPU, "1e3", "1000"}, {CPU, "0.0001", ""}, {CPU, "-1", ""}, {CPU, "500m", ""}, {CPU, "1e99", ""},
		{CPU, "1/2", ""}, {CPU, "0x10", ""}, {CPU, "1e999999999", ""}, {CPU, "", ""}, {"a.com/b", "2.0", "2"}, {"a.com/b", "0.5", ""},
		{Memory, "1024 mb", "1GiB"}, {Memory, "1.5Gi", "1536MiB"}, {Memory, "1t", "1TiB"}, {Memory, "1024PiB", "1024PiB"}, {Memory, "3B", "3B"},
		{Memory, "0", "0"}, {Memory, "1", ""}, {Memory, "0.5", ""}, {Memory, "0.5B", ""}, {Memory, "1025PiB", ""}, {Memory, "1.2.3G", ""}, {Memory, "-1G", ""},
	} {
		quantity, err := each.resource.Parse(each.text)
		if got := each.resource.Format(quantity); (err != nil) != (each.want == "") || err == nil && got != each.want {
			t.Errorf("%s %q gives %s, %v", each.resource, each.text, got, err)
		}
	}
	for quantity, want := range map[Quantity]string{math.MinInt64: "-9223372036854775.808", -500: "-0.5", -2000: "-2"} {
		if got := CPU.Format(quantity); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := (Amount{"a.com/b": 1, GPU: 500, Memory: 1024, CPU: 2000}).String(); got != "2 cpu, 1KiB memory, 0.5 gpu, 1 a.com/b" {
		t.Error(got)
	}
}

func TestPercentages(t *testing.T) {
	for text, want := range map[string]string{"12.50 %": "12.5%", "33.3333333%": "33.3333%", "100%": "100%", "101%": "", "-1%": "", "50": "", "%": ""} {
		if got, err := ParsePercent(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
	if got := (Everything / 2).Of(math.MaxInt64); got != math.MaxInt64/2 {
		t.Errorf("half of the largest quantity is %d", got)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"90s": "1m30s", "1.5d": "1d12h", "1d90m": "1d1h30m", "0": "0s", "1500ms": "1.5s", "36500d": "36500d",
		"36500d1s": "", "-1s": "", "1d-1h": "", "5": "", "1d5": "", "1w": "", "d": "", "": "",
	} {
		if got, err := ParseDuration(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestPortSetsAgreeWithPlainSets(t *testing.T) {
	spans := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) PortSpan {
		first := rapid.IntRange(1, 30).Draw(t, "first")
		return PortSpan{Port(first), Port(first + rapid.IntRange(0, 8).Draw(t, "length"))}
	}), 0, 5)
	holds := func(spans []PortSpan, port Port) bool {
		return slices.ContainsFunc(spans, func(span PortSpan) bool { return span.First <= port && port <= span.Last })
	}
	rapid.Check(t, func(t *rapid.T) {
		kept, removed := spans.Draw(t, "kept"), spans.Draw(t, "removed")
		rest := NewPortSet(kept...).Without(NewPortSet(removed...))
		want := func(port Port) bool { return holds(kept, port) && !holds(removed, port) }
		for port := range Port(40) {
			if rest.Covers(PortSpan{port, port}) != want(port) || rest.Covers(PortSpan{port, port + 1}) != (want(port) && want(port+1)) {
				t.Fatalf("%v is wrong about %d", rest, port)
			}
		}
	})
	for _, text := range []string{"", "0", "65536", "9-3", "1-", "1,,2", "[1", "a"} {
		if set, err := ParsePortSet(text); err == nil {
			t.Errorf("%q gives %v", text, set)
		}
	}
}

func TestHostPatterns(t *testing.T) {
	for pattern, names := range map[HostPattern]map[NodeName]bool{
		"gpu-[01-16,20]":   {"gpu-01": true, "gpu-16": true, "gpu-20": true, "gpu-1": false, "gpu-001": false, "gpu-17": false, "gpu-011": false},
		"n[1-100]":         {"n1": true, "n100": true, "n01": false, "n": false},
		"r[1-2][0-9]*.lab": {"r10.lab": true, "r29x.lab": true, "r1.lab": false, "r10xlab": false},
		"*a*a*a*a*a*a*b":   {"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa": false, "aaaaaab": true},
	} {
		matches, err := pattern.Matcher()
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range names {
			if matches(name) != want {
				t.Errorf("%s is wrong about %s", pattern, name)
			}
		}
	}
	for _, pattern := range []HostPattern{"", "a b", "a[", "a[]", "a[9-1]", "a[x]", "a[1-9999999999]"} {
		if _, err := pattern.Matcher(); err == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "0.25", "12.5%", "1d2h3.5s", "[1-3],5", "gpu-[01-16]*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, resource := range []Resource{CPU, Memory, "a.com/b"} {
			readsBack(t, text, resource.Parse, resource.Format)
		}
		readsBack(t, text, ParsePercent, Percent.String)
		readsBack(t, text, ParseDuration, Duration.String)
		if set, err := ParsePortSet(text); err == nil && (set.check() != nil || !slices.Equal(set, NewPortSet(set...))) {
			t.Errorf("%q gives %v", text, set)
		}
		if matches, err := HostPattern(text).Matcher(); CheckName(text) == nil && (err != nil || !matches(NodeName(text))) {
			t.Errorf("%q does not match itself: %v", text, err)
		}
	})
}

func readsBack[Value comparable](t *testing.T, text string, parse func(string) (Value, error), format func(Value) string) {
	t.Helper()
	if value, err := parse(text); err == nil {
		if again, err := parse(format(value)); err != nil || again != value {
			t.Errorf("%q is written as %q, which gives %v, %v", text, format(value), again, err)
		}
	}
}
