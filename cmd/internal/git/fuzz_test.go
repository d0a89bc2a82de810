package git

import (
	"net/url"
	"strings"
	"testing"
	"unicode"
)

func FuzzSource(f *testing.F) {
	for _, repo := range []string{"https://ada:hunter2@host/r", "ssh://git@host:22/r", "git@host:r.git", "file:///r", "../a@b", "-r", "https://:%68@h"} {
		f.Add(repo, "main")
	}
	f.Add("r", "+a:b")
	f.Fuzz(func(t *testing.T, repo, ref string) {
		source, err := NewSource(repo, ref)
		if err != nil {
			return
		}
		if strings.HasPrefix(source.url, "-") || strings.ContainsFunc(source.Repo, unicode.IsControl) ||
			strings.IndexAny(ref, "-+") == 0 || strings.ContainsAny(ref, ":* \n") {
			t.Errorf("git would misread %q or %q", source.url, ref)
		}
		// The standard parser is the judge of what a password is.
		if shown, err := url.Parse(source.Repo); err == nil && shown.Scheme != "file" {
			if password, _ := shown.User.Password(); password != "" {
				t.Errorf("%q is shown with its password", source.Repo)
			}
		}
	})
}

func FuzzPassword(f *testing.F) {
	f.Add("https://ada:", "@host/r")
	f.Add("https://ada:a/", "%40b@host/r")
	f.Add("ssh://:", "@host")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "hunter2"
		repo := before + secret + after
		parsed, err := url.Parse(repo)
		if err != nil || parsed.Scheme == "file" || strings.Count(repo, secret) > 1 {
			return
		}
		if password, _ := parsed.User.Password(); !strings.Contains(password, secret) {
			return
		}
		source, err := NewSource(repo, "main")
		shown := source.Repo + " " + source.Redact("fatal: "+repo)
		if err != nil {
			shown = err.Error()
		}
		if strings.Contains(shown, secret) {
			t.Errorf("%q is shown as %q", repo, shown)
		}
	})
}
