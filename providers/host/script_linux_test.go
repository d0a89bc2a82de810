package host_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/schema"
)

func runScript(ctx context.Context, t *testing.T, code string) (providers.Facts, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+code+"\n"), 0o755))
	return host.NewScript(path).Discover(ctx)
}

func TestAScriptsAttributes(t *testing.T) {
	facts, err := runScript(t.Context(), t, `printf '\357\273\277rack = r1\r\n\n# A comment\nflags=a=b c\nempty=\nrack=r1\n'`)
	if want := (schema.Attributes{"rack": "r1", "flags": "a=b c", "empty": ""}); err != nil || !maps.Equal(facts.Attributes, want) {
		t.Errorf("got %v, %v", facts.Attributes, err)
	}
}

func TestAScriptThatFailsGivesNoAttribute(t *testing.T) {
	for code, message := range map[string]string{
		`printf 'a=1\nrack=r'`:            "cut short",
		`printf 'a=1\nrack\n'`:            `line 2 is not NAME=VALUE: "rack"`,
		`printf 'a=1\na=2\n'`:             "a second value",
		`echo a=1; echo oops >&2; exit 3`: "exit status 3: oops",
		`echo a=1; kill -KILL $$`:         "killed",
	} {
		if facts, err := runScript(t.Context(), t, code); err == nil || !strings.Contains(err.Error(), message) || facts.Attributes != nil {
			t.Errorf("%s gave %v, %v, want %q", code, facts.Attributes, err, message)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if facts, err := runScript(ctx, t, "echo a=1; sleep 600"); err == nil || facts.Attributes != nil {
		t.Errorf("a script that hangs gave %v, %v", facts.Attributes, err)
	}
}
