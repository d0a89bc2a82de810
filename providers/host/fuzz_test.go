package host

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func FuzzAttributes(f *testing.F) {
	for _, seed := range []string{"rack=r1\n# note\n\n ssd = true \n", "\ufeffa=b=c\r\n", "a=1\na=2\n", "rack=r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		attributes, err := parseAttributes(output)
		if err != nil {
			return
		}
		written := "# written\n"
		for name, value := range attributes {
			written += fmt.Sprintf("%s=%s\n", name, value)
		}
		for _, same := range []string{written, strings.ReplaceAll(output, "\n", "\r\n")} {
			if again, err := parseAttributes(same); err != nil || !maps.Equal(again, attributes) {
				t.Errorf("%q gives %q, but %q gives %q, %v", output, attributes, same, again, err)
			}
		}
		if _, err := parseAttributes(output + "cut=shor"); err == nil {
			t.Error("half a line is accepted")
		}
	})
}
