//go:build linux

package image

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
	"github.com/clusterctl/clusterctl/schema"
)

var must = agenttest.Must

type file = imagetest.File

// node is a cache that is used as an agent would.
type node struct {
	*Cache
	t    *testing.T
	jobs atomic.Uint64
}

func openNode(t *testing.T, options Options, registries ...*imagetest.Registry) *node {
	t.Helper()
	agenttest.NeedRoot(t)
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	options.Changed = func() {}
	for _, registry := range registries {
		options.PlainHTTP = append(options.PlainHTTP, registry.Host)
	}
	cache, err := Open(options, nil)
	must(t, err)
	t.Cleanup(func() { must(t, cache.Close()) })
	return &node{Cache: cache, t: t}
}

// newUser has an empty home.
func newUser(t *testing.T, name string, uid int) container.User {
	home := imagetest.SharedDir(t)
	must(t, os.Mkdir(filepath.Join(home, ".docker"), 0o755))
	return container.User{Name: name, Home: home, UID: uid, GID: uid}
}

func logIn(t *testing.T, user container.User, content string) {
	must(t, os.WriteFile(filepath.Join(user.Home, ".docker/config.json"), []byte(content), 0o644))
}

// use is one attempt's image.
type use struct {
	Image
	attempt schema.AttemptID
}

func (u use) tree() string { return filepath.Join(u.Scratch, container.ImageLink) + "/" }

func (u use) read(name string) string {
	content, _ := os.ReadFile(u.tree() + name)
	return string(content)
}

func (n *node) tryPull(ref schema.ImageRef, user container.User) (pulled use, _ error) {
	pulled.attempt = schema.AttemptID{Job: schema.JobID(n.jobs.Add(1)), Number: 1}
	pull, err := n.NewPull(ref, user)
	if err != nil {
		return pulled, err
	}
	digest, err := pull.Resolve(n.t.Context())
	if err == nil {
		pulled.Image, err = pull.Fetch(n.t.Context(), digest, pulled.attempt)
	}
	return pulled, err
}

func (n *node) pull(ref schema.ImageRef, user container.User) use {
	n.t.Helper()
	pulled, err := n.tryPull(ref, user)
	must(n.t, err)
	return pulled
}

func (n *node) wantRefusal(ref schema.ImageRef, user container.User, why string) {
	n.t.Helper()
	if _, err := n.tryPull(ref, user); err == nil || !strings.Contains(err.Error(), why) {
		n.t.Errorf("pulling %s as %s gave %v, want %q", ref, user.Name, err, why)
	}
}

func (n *node) count(folder string) int {
	entries, err := os.ReadDir(n.path(folder))
	must(n.t, err)
	return len(entries)
}

// noise does not compress.
func noise(bytes int64) string {
	content, _ := io.ReadAll(io.LimitReader(rand.Reader, bytes))
	return string(content)
}
