package api

import (
	"strings"
	"testing"
)

func FuzzToken(f *testing.F) {
	f.Add("secret.0123abcd", "ef")
	f.Add("secret", "")
	f.Add("..", "a.b")
	f.Fuzz(func(t *testing.T, text, other string) {
		secret, fingerprint := Token(text).Split()
		if strings.Contains(string(secret), ".") || !strings.HasPrefix(text, string(secret.Trusting(fingerprint))) {
			t.Errorf("%q is split into %q and %q", text, secret, fingerprint)
		}
		if kept, trusted := Token(text).Trusting(Fingerprint(other)).Split(); kept != secret || trusted != Fingerprint(other) {
			t.Errorf("%q with the fingerprint %q is split into %q and %q", text, other, kept, trusted)
		}
	})
}
