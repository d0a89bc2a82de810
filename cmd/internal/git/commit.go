package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

const localTimeout = 10 * time.Second

// CommitOf returns the commit that a configuration's directory or file is checked out from, or ""
// outside a repository or without git. It ends in "+dirty" if a tracked file there differs from
// the commit, or a *.hcl file is not in it. No program that the repository's settings name is run.
func CommitOf(ctx context.Context, path string) api.GitCommit {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	// With no protocol allowed, a partial clone cannot fetch what it lacks.
	local := runner{dir: path, timeout: localTimeout, environ: []string{"GIT_ALLOW_PROTOCOL=none"}}
	tracked, loaded := ".", []string{":(glob)*.hcl", ":(glob,exclude).*"}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		local.dir, tracked = filepath.Dir(path), ":(literal)"+filepath.Base(path)
		loaded = []string{tracked}
	}
	head, err := local.run(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")
	if err != nil {
		return ""
	}
	commit := api.GitCommit(strings.TrimSpace(head))
	if !local.turnOffFilters(ctx) ||
		!local.findsNothing(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=all", "--no-renames", "--", tracked) ||
		!local.findsNothing(ctx, append([]string{"ls-files", "--others", "--"}, loaded...)...) {
		commit += "+dirty"
	}
	return commit
}

func (r runner) findsNothing(ctx context.Context, arguments ...string) bool {
	found, err := r.run(ctx, arguments...)
	return err == nil && found == ""
}

// turnOffFilters keeps git from piping files through programs. It reports whether it could.
func (r *runner) turnOffFilters(ctx context.Context) bool {
	keys, err := r.run(ctx, "config", "--list", "--name-only", "--null")
	for key := range strings.SplitSeq(keys, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") { // -c cannot name it.
			return false
		}
		r.settings = append(r.settings, key+"=")
	}
	return err == nil && len(keys) < maxOutputBytes
}
