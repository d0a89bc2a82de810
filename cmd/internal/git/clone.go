package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

const (
	remoteTimeout = 2 * time.Minute
	fetchedRef    = "refs/fetched"
	sha256Digits  = 64
	// longestLife keeps a cleaner of old temporary files from taking part of a configuration away.
	longestLife = time.Hour
)

// Commit is a commit's id and the first line of its message.
type Commit struct {
	ID      api.GitCommit
	Subject string
}

// Clone is a private temporary checkout of one commit. It is made anew for each commit, so it
// never grows, and neither a force push nor a fetch that was cut off leaves anything behind.
type Clone struct {
	source Source
	// root holds git's directory beside the files, where no path among them leads.
	root   string
	madeAt time.Time
	git    runner
	// target is what the ref named when head was checked out, or "" if nothing is.
	target string
	head   Commit
}

// NewClone returns an empty clone, which the caller removes.
func NewClone(source Source) (*Clone, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, fmt.Errorf("the git program is needed: %w", err)
	}
	c := &Clone{source: source, git: runner{timeout: remoteTimeout, settings: []string{"protocol.ext.allow=never"}}}
	if source.hasPassword {
		c.git.settings = append(c.git.settings, "credential.helper=") // A helper would save the password.
	}
	return c, c.moveOn()
}

// moveOn leaves the clone's directory for a new, empty one.
func (c *Clone) moveOn() error {
	temporary, err := filepath.Abs(os.TempDir())
	if err == nil {
		temporary, err = filepath.EvalSymlinks(temporary)
	}
	if err != nil {
		return err
	}
	root, err := os.MkdirTemp(temporary, "clusterctl-sync-")
	if err != nil {
		return err
	}
	err = c.Remove()
	c.root, c.madeAt, c.target = root, time.Now().Round(0), "" // The wall clock also runs while the machine sleeps.
	c.git.dir, c.git.environ = root, []string{"GIT_DIR=" + c.gitDir(), "GIT_WORK_TREE=" + c.Checkout()}
	return err
}

func (c *Clone) gitDir() string { return filepath.Join(c.root, "git") }

// Checkout returns the directory that holds the commit's files. It may be another after the next Pull.
func (c *Clone) Checkout() string { return filepath.Join(c.root, "files") }

// Remove deletes the clone.
func (c *Clone) Remove() error { return os.RemoveAll(c.root) }

// Pull checks out the commit that the ref names now.
func (c *Clone) Pull(ctx context.Context) (Commit, error) {
	if err := c.pull(ctx); err != nil {
		return Commit{}, errors.New(c.Tidy(elapsed().ReplaceAllString(err.Error(), "")))
	}
	return c.head, nil
}

// elapsed is the part of a complaint that would make the same failure look new each time.
var elapsed = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` after \d+ (ms|milliseconds)`) })

// Tidy returns a message without credentials, and with paths as they are in the repository.
func (c *Clone) Tidy(message string) string {
	return c.source.Redact(strings.NewReplacer(c.Checkout()+string(filepath.Separator), "", c.Checkout(), ".").Replace(message))
}

func (c *Clone) pull(ctx context.Context) error {
	if _, err := os.Stat(c.root); err != nil || time.Since(c.madeAt) > longestLife {
		if err := c.moveOn(); err != nil {
			return err
		}
	}
	found, err := c.lookUp(ctx)
	if err != nil || found.id == c.target {
		return err
	}
	c.target = ""
	if err := c.reset(ctx, found.isSHA256); err != nil {
		return err
	}
	revision, err := c.fetch(ctx, found)
	if err == nil {
		err = c.checkOut(ctx, revision)
	}
	if err == nil && !found.isCommit { // The ref may have moved since it was looked up.
		found.id, err = c.git.run(ctx, "rev-parse", "--verify", revision)
	}
	if err == nil {
		c.target = strings.TrimSpace(found.id)
	}
	return err
}

func (c *Clone) reset(ctx context.Context, isSHA256 bool) error {
	if err := errors.Join(os.RemoveAll(c.gitDir()), os.RemoveAll(c.Checkout()), os.Mkdir(c.Checkout(), 0o700)); err != nil {
		return err
	}
	hash := "sha1"
	if isSHA256 {
		hash = "sha256"
	}
	// Older versions of git refuse the option --object-format, and pass over this variable.
	withHash := c.git
	withHash.environ = append([]string{"GIT_DEFAULT_HASH=" + hash}, c.git.environ...)
	if _, err := withHash.run(ctx, "init", "--quiet", "--template="); err != nil {
		return err
	}
	// This outranks the commit's .gitattributes, which could pipe files through a program.
	info := filepath.Join(c.gitDir(), "info")
	return errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "attributes"), []byte("* -filter\n"), 0o600))
}

// fetch returns the name that the target has in the clone.
func (c *Clone) fetch(ctx context.Context, found target) (revision string, err error) {
	fetch := func(arguments ...string) error {
		_, err := c.git.run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, arguments...)...)
		return err
	}
	if err := fetch("--depth=1", "--", c.source.url, found.name+":"+fetchedRef); err == nil || !found.isCommit {
		return fetchedRef, err
	}
	// No server looks up a short id, and some look up none.
	return found.id, fetch("--", c.source.url, "refs/heads/*:refs/all/heads/*", "refs/tags/*:refs/all/tags/*")
}

func (c *Clone) checkOut(ctx context.Context, revision string) error {
	id, err := c.git.run(ctx, "rev-parse", "--verify", "--quiet", revision+"^{commit}")
	if err != nil {
		return c.noSuchRef()
	}
	id = strings.TrimSpace(id)
	subject, err := c.git.run(ctx, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s", id, "--")
	if err != nil {
		return err
	}
	c.head = Commit{ID: api.GitCommit(id), Subject: c.source.Redact(strings.TrimSpace(subject))}
	_, err = c.git.run(ctx, "read-tree", "--reset", "-u", id)
	return err
}

// Path returns where a path of the repository is on disk. It refuses one that a link takes elsewhere.
func (c *Clone) Path(name string) (string, error) {
	path := c.Checkout()
	for part := range strings.SplitSeq(filepath.Clean(name), string(filepath.Separator)) {
		path = filepath.Join(path, part)
		if err := c.CheckInside(path); err != nil {
			return "", err
		}
	}
	return path, nil
}

// CheckInside refuses a path on disk that does not lead to something in the checkout.
func (c *Clone) CheckInside(path string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		resolved, err = filepath.Rel(c.Checkout(), resolved)
	}
	if err != nil || !filepath.IsLocal(resolved) {
		return fmt.Errorf("%s is not in the commit, or is a link that leads out of it", c.Tidy(path))
	}
	return nil
}
