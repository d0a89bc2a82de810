package text

import (
	"strings"
	"testing"
	"unicode/utf8"

	encodings "golang.org/x/text/encoding/unicode"
)

// FuzzDecode wants a text to read the same however an editor saves it.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a = \"é😀\"\n", "\xff\xfea\x00", "a\x00", "caf\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Decode(data)
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			t.Fatalf("%q is read as %q", data, text)
		}
		if err != nil {
			return
		}
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := encodings.UTF16(encodings.LittleEndian, encodings.UseBOM).NewEncoder().String(windows)
		for _, saved := range []string{"\ufeff" + windows, wide} {
			if again, err := Decode([]byte(saved)); err != nil || again != text {
				t.Errorf("%q is read as %q, not %q: %v", saved, again, text, err)
			}
		}
	})
}
