//go:build linux

package image

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	sharedMemoryFolder = "/dev/shm"
	// sharedMemoryLink is in an attempt's folder of uses, and leads to its folder in sharedMemoryFolder.
	sharedMemoryLink = "shm"
)

// Image is an unpacked image that one container may use, until its attempt is released.
type Image struct {
	Config
	// Scratch is for the container.Spec.
	Scratch string
}

// newScratch is called with the mutex held. From then on, the image is in use.
func (c *Cache) newScratch(attempt schema.AttemptID, digest schema.Digest) (string, error) {
	folder := c.path(usesFolder, attempt.String())
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(folder, "container-")
	if err != nil {
		return "", err
	}
	return scratch, os.Symlink(filepath.Join("..", "..", "..", treesFolder, digest.Hex()), filepath.Join(scratch, container.ImageLink))
}

// linksNamed returns where the links lead that match a pattern in the folder of uses.
func (c *Cache) linksNamed(pattern string) (targets []string) {
	links, _ := fs.Glob(os.DirFS(c.path(usesFolder)), pattern)
	for _, link := range links {
		if target, err := os.Readlink(c.path(usesFolder, link)); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// imagesInUse reads the directory, which also knows the containers of earlier agents.
func (c *Cache) imagesInUse() map[schema.Digest]bool {
	inUse := map[schema.Digest]bool{}
	for _, tree := range c.linksNamed("*/container-*/" + container.ImageLink) {
		inUse[digestOf(filepath.Base(tree))] = true
	}
	return inUse
}

// ShareMemory gives an attempt that has an Image a /dev/shm. Attempts with the same key have the same, which
// goes with the last of them. The key must be hard to guess, since any user could take the folder's name first.
func (c *Cache) ShareMemory(attempt schema.AttemptID, key string) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	hash := sha256.Sum256([]byte(key))
	folder := fmt.Sprintf("%s/clusterctl-%x", sharedMemoryFolder, hash[:12])
	// The link comes first, so that no crash leaves a folder that nothing names.
	if err := os.Symlink(folder, c.path(usesFolder, attempt.String(), sharedMemoryLink)); err != nil {
		return err
	}
	var status syscall.Stat_t
	if err := os.Mkdir(folder, 0o700); err != nil && (syscall.Lstat(folder, &status) != nil || status.Uid != 0 || status.Mode != syscall.S_IFDIR|0o700) {
		return err
	}
	inner := c.SharedMemoryOf(attempt)
	return errors.Join(os.MkdirAll(inner, 0o700), os.Chmod(inner, 0o777|os.ModeSticky))
}

// SharedMemoryOf returns the folder that an attempt has as /dev/shm, which is the host's for a task with no image.
func (c *Cache) SharedMemoryOf(attempt schema.AttemptID) string {
	if folder, err := os.Readlink(c.path(usesFolder, attempt.String(), sharedMemoryLink)); err == nil {
		return filepath.Join(folder, "shm")
	}
	return sharedMemoryFolder
}

// Release discards what an attempt's containers have written, once their processes are gone.
func (c *Cache) Release(attempt schema.AttemptID) { c.release(attempt.String()) }

func (c *Cache) release(name string) {
	folder := c.path(usesFolder, name)
	if _, err := os.Lstat(folder); err != nil {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if shared, err := os.Readlink(filepath.Join(folder, sharedMemoryLink)); err == nil {
		sharers := slices.DeleteFunc(c.linksNamed("*/"+sharedMemoryLink), func(other string) bool { return other != shared })
		if len(sharers) == 1 {
			_ = os.RemoveAll(shared)
		}
	}
	c.discard(folder)
}

func (c *Cache) releaseAllBut(open []schema.AttemptID) {
	entries, _ := os.ReadDir(c.path(usesFolder))
	for _, entry := range entries {
		if !slices.ContainsFunc(open, func(id schema.AttemptID) bool { return id.String() == entry.Name() }) {
			c.release(entry.Name())
		}
	}
}
