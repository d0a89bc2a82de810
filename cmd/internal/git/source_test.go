package git

import (
	"strings"
	"testing"
)

func TestSourceShowsNoCredentials(t *testing.T) {
	for repo, want := range map[string]string{
		"https://ada:hunter2@host/r": "https://host/r",
		"https://hunter2@host/r":     "https://host/r",
		"https://:hunter%32@host/r":  "https://host/r",
		"ssh://ada:hunter2@host/r":   "ssh://host/r",
		"ssh://git@host:22/r":        "ssh://git@host:22/r",
		"git@host:team/r.git":        "git@host:team/r.git",
		"../a@b":                     "../a@b",
	} {
		source, err := NewSource(repo, "main")
		if redacted := source.Redact("git: " + repo); err != nil || source.Repo != want || strings.Contains(redacted, "hunter") {
			t.Errorf("%s: got %q and %q, %v", repo, source.Repo, redacted, err)
		}
	}
}

func TestSourceRefusesWhatGitWouldMisread(t *testing.T) {
	for _, repo := range []string{
		"", "--hunter2", "r\nhunter2", "https://ada:a/hunter2@host/r", "https://ada:a@hunter2@host/r", "https://ada:hunter2#@host/r",
		"https://host/r?token=hunter2", "ada:hunter2@host/r", "https:/ada:hunter2@host/r",
	} {
		if _, err := NewSource(repo, "main"); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v", repo, err)
		}
	}
	for _, ref := range []string{"", "--all", "+main", "a:b", "refs/*", "main~1", "a b", "a..b", "^a"} {
		if _, err := NewSource("r", ref); err == nil {
			t.Errorf("the ref %q was taken", ref)
		}
	}
}
