package script

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/providers/internal/providertest"
)

func write(t *testing.T, body string) string {
	return providertest.Script(t, filepath.Join(providertest.Dir(t), "a script"), body)
}

func TestProgramGetsItsInputAndNoToken(t *testing.T) {
	t.Setenv("CLUSTERCTL_TOKEN", "secret")
	t.Setenv("VENDOR_HOME", "/opt")
	t.Chdir(filepath.Dir(write(t, `echo "$1|$CLUSTERCTL_TOKEN|$VENDOR_HOME|$(cat)"; echo noise >&2`)))
	output, err := Run(t.Context(), "a script", []string{"a; b"}, []byte("input"))
	if want := "a; b||/opt|input\n"; err != nil || string(output) != want {
		t.Errorf("got %q, %v, want %q", output, err, want)
	}
}

func TestFailureGivesNoOutput(t *testing.T) {
	for body, words := range map[string][]string{
		`echo half; seq 100000 >&2; printf 'no\033driver' >&2; exit 3`: {"exit status 3", "100000 no driver"},
		`echo half; kill -KILL $$`:                                     {"signal: killed"},
		`yes`:                                                          {"more than 1 MiB"},
	} {
		output, err := Run(t.Context(), write(t, body), nil, nil)
		providertest.WantError(t, err, words...)
		if output != nil || err != nil && len(err.Error()) > 600 {
			t.Errorf("%s: got %d bytes and %v", body, len(output), err)
		}
	}
}

func TestScriptThatCannotStartIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"#!/bin/sh\r\necho\r\n":   "CRLF",
		"#!/no/such/shell\n":      "interpreter is not found",
		"echo\n":                  "starts with #!",
		"\ufeff#!/bin/sh\necho\n": "BOM",
	} {
		_, err := Run(t.Context(), providertest.Write(t, filepath.Join(providertest.Dir(t), "script"), text), nil, nil)
		providertest.WantError(t, err, want)
	}
	_, err := Run(t.Context(), filepath.Join(providertest.Dir(t), "absent"), nil, nil)
	providertest.WantError(t, err, "no such file")
}

func TestNoProcessIsLeft(t *testing.T) {
	for name, rest := range map[string]string{"hangs": "wait", "ends": "exit"} {
		t.Run(name, func(t *testing.T) {
			path := write(t, `sleep 600 & echo $! >"$0.child"; `+rest)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := make(chan error, 1)
			go func() { _, err := Run(ctx, path, nil, nil); done <- err }()
			var child []byte
			providertest.Eventually(t, "the child", func() bool { child, _ = os.ReadFile(path + ".child"); return len(child) > 0 })
			var want error
			if name == "hangs" {
				cancel()
				want = context.Canceled
			}
			if err := <-done; !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			providertest.Eventually(t, "the child's end", func() bool {
				stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(child)) + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		})
	}
}

func TestRootRunsNothingThatOthersCanChange(t *testing.T) {
	if os.Geteuid() != 0 {
		if os.Getenv("CI") == "true" {
			t.Fatal("this test needs root")
		}
		t.Skip("this test needs root")
	}
	for _, test := range []struct {
		path  string
		mode  os.FileMode
		owner int
		want  string
	}{
		{"real/script", 0o755, 0, ""},
		{"real", os.ModeSticky | 0o777, 0, ""},
		{"real/script", 0o757, 0, "others can write"},
		{"real/script", 0o775, 0, "others can write"},
		{"real/script", 0o755, 1234, "belongs to user 1234"},
		{"real", 0o777, 0, "others can write"},
		{"middle", 0o777, 0, "others can write"},
		{"plugins", 0o755, 1234, "belongs to user 1234"},
	} {
		dir := providertest.Dir(t)
		providertest.Script(t, dir+"/real/script", "touch "+dir+"/ran")
		providertest.Link(t, dir+"/middle/link", dir+"/real/script")
		providertest.Link(t, dir+"/plugins/link", "../middle/link")
		changed := filepath.Join(dir, test.path)
		providertest.Must(t, errors.Join(os.Chown(changed, test.owner, 0), os.Chmod(changed, test.mode)))
		_, err := Run(t.Context(), dir+"/plugins/link", nil, nil)
		if test.want != "" {
			providertest.WantError(t, err, test.want, changed)
		}
		if _, missing := os.Stat(dir + "/ran"); (missing == nil) != (test.want == "") {
			t.Errorf("%+v: Run gave %v, and the script's mark %v", test, err, missing)
		}
	}
}
