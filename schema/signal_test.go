package schema

import (
	"strings"
	"testing"
)

func TestSpellingsOfAWarning(t *testing.T) {
	for text, want := range map[Warning]string{
		"USR1@120s": "USR1@2m", "sigusr1@2m": "USR1@2m", "10 @ 90s": "USR1@1m30s", "usr2": "USR2@1m",
		"USR1@120": "with its unit", "USR1@0s": "above 0", "USR1@": "above 0", "KILL@1m": "cannot ask", "B:USR1@1m": "not a signal", "0@1m": "not a signal",
	} {
		got := string(text.canonical())
		if _, _, err := text.Parts(); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
