package console

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzUsersText(f *testing.F) {
	for _, seed := range []string{"plain é", "\x1b[2J\r\n\u009b", "\u202e\U000e0001'", "\xff"} {
		f.Add(seed)
	}
	isObeyed := func(character rune) bool { return !unicode.IsGraphic(character) }
	f.Fuzz(func(t *testing.T, text string) {
		if safe := Safe(text); !utf8.ValidString(safe) || strings.ContainsFunc(safe, isObeyed) || Safe(safe) != safe {
			t.Errorf("%q is shown as %q", text, safe)
		}
		var printed strings.Builder
		var read string
		if err := PrintJSON(&Console{Out: &printed}, text); err != nil || json.Unmarshal([]byte(printed.String()), &read) != nil ||
			utf8.ValidString(text) && read != text || strings.ContainsFunc(strings.TrimSuffix(printed.String(), "\n"), isObeyed) {
			t.Errorf("%q is printed as %q, %v", text, &printed, err)
		}
	})
}
