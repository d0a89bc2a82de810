package claim

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzText(f *testing.F) {
	for _, seed := range []string{" too\thot\r\n", "\x1b[2J\u202e", "a \xff b", "x" + strings.Repeat("é", maxTextBytes)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, said string) {
		text := Text(said)
		hidden := strings.ContainsFunc(text, func(character rune) bool { return !unicode.IsPrint(character) })
		if hidden || !utf8.ValidString(text) || len(text) > maxTextBytes+len("...") {
			t.Errorf("%q is not one short, printable line", text)
		}
		if utf8.ValidString(said) && len(said) <= maxTextBytes && Text(text) != text {
			t.Errorf("%q changes again, to %q", text, Text(text))
		}
	})
}
