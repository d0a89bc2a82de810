//go:build unix

package git

import (
	"path/filepath"
	"testing"
)

func TestCommitOf(t *testing.T) {
	r := newRepository(t, "")
	expect := func(path, want string) {
		t.Helper()
		if got := CommitOf(t.Context(), filepath.Join(r.dir, path)); string(got) != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	expect(".", "")
	r.shell("mkdir lab; echo a >lab/a.hcl; echo b >lab/run.sh; echo '*.vars.hcl' >.gitignore")
	id := r.commit("one")
	r.shell("touch lab/saved.plan lab/.#a.hcl; echo two >main.hcl")
	expect("lab", id)
	expect(".", id+"+dirty")
	expect("main.hcl", id+"+dirty")
	r.shell("touch lab/ignored.auto.vars.hcl")
	expect("lab", id+"+dirty")
	expect("lab/a.hcl", id)
	r.shell("rm lab/ignored.auto.vars.hcl; echo c >lab/run.sh")
	expect("lab", id+"+dirty")
	expect("..", "")
	t.Setenv("PATH", "")
	expect("lab", "")
}

func TestCommitOfRunsNothingOfTheRepository(t *testing.T) {
	r := newRepository(t, "")
	r.shell("echo '*.hcl filter=any' >.gitattributes")
	id, program := r.commit("one"), r.tripwire()
	r.shell("for key in core.fsmonitor filter.any.clean filter.any.process; do git config $key " + program + "; done\n" +
		"git config filter.any.required true; mkdir -p .git/hooks; ln -s " + program + " .git/hooks/post-index-change; touch -t 200001010000 main.hcl")
	if got := CommitOf(t.Context(), r.dir); string(got) != id {
		t.Errorf("got %q, want %q", got, id)
	}
}
