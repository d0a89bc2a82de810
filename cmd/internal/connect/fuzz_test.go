package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
)

func FuzzTokenFile(f *testing.F) {
	for _, seed := range []string{"secret.abc\n", "\ufeff secret\r\n", "\xff\xfea\x00\n\x00", "two words", ""} {
		f.Add([]byte(seed))
	}
	target := Target{tokenFile: filepath.Join(f.TempDir(), "token")}
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(target.tokenFile, content, 0o600); err != nil {
			t.Fatal(err)
		}
		token, err := target.GivenToken()
		if (err == nil) != (token != "") || len(token) > maxTokenBytes || strings.ContainsFunc(string(token), unicode.IsSpace) {
			t.Errorf("%q gives %q, %v", content, token, err)
		}
	})
}
