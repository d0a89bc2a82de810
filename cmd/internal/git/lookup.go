package git

import (
	"context"
	"fmt"
	"strings"
)

// target is what a Source's ref stands for.
type target struct {
	// name is a ref's whole name and id its object, unless isCommit: then both are the id as given.
	name, id           string
	isCommit, isSHA256 bool
}

// The digits of a commit's id: the fewest that may stand for one, and all of a SHA-1.
const (
	leastDigits = 7
	sha1Digits  = 40
)

func isCommitID(ref string) bool {
	return len(ref) >= leastDigits && len(ref) <= sha256Digits && strings.Trim(ref, "0123456789abcdefABCDEF") == ""
}

// lookUp asks the repository. It does not prefer a tag to a branch as git does, since whoever
// may push a tag could then stand in for a protected branch.
func (c *Clone) lookUp(ctx context.Context) (target, error) {
	ref := c.source.Ref
	if isCommitID(ref) && (len(ref) == sha1Digits || len(ref) == sha256Digits) {
		return target{name: ref, id: ref, isCommit: true, isSHA256: len(ref) == sha256Digits}, nil
	}
	names := []string{"refs/heads/" + ref, "refs/tags/" + ref}
	if ref == "HEAD" || strings.HasPrefix(ref, "refs/") {
		names = []string{ref}
	}
	listing, err := c.git.run(ctx, append([]string{"ls-remote", "--", c.source.url, "HEAD"}, names...)...)
	if err != nil {
		return target{}, err
	}
	ids, isSHA256 := map[string]string{}, false
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		ids[name], isSHA256 = id, len(id) == sha256Digits
	}
	var found []target
	for _, name := range names {
		if id := ids[name]; id != "" {
			found = append(found, target{name: name, id: id, isSHA256: isSHA256})
		}
	}
	switch {
	case len(found) > 1:
		return target{}, fmt.Errorf("%s is both a branch and a tag: write --ref %s or --ref %s", ref, names[0], names[1])
	case len(found) == 1:
		return found[0], nil
	case isCommitID(ref):
		return target{name: ref, id: ref, isCommit: true, isSHA256: isSHA256}, nil
	default:
		return target{}, c.noSuchRef()
	}
}

func (c *Clone) noSuchRef() error {
	if c.source.Ref == "HEAD" {
		return fmt.Errorf("%s is empty, or has no default branch: name a branch with --ref", c.source.Repo)
	}
	return fmt.Errorf("%s has no branch, tag or single commit called %s", c.source.Repo, c.source.Ref)
}
