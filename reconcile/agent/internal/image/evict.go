//go:build linux

package image

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/disk"
	"github.com/clusterctl/clusterctl/schema"
)

// ErrNoRoom says that an image does not fit on the node's disk, even with every unused one gone.
var ErrNoRoom = errors.New("the disk of the node's image directory is full")

const (
	discardedPrefix = "discarded-"
	// A pull leaves a twentieth of the disk free, and at most this much, for the records and output of running tasks.
	mostSpareBytes  = 2 << 30
	mostSpareInodes = 10_000
)

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Run keeps the cache within its size, and deletes what was discarded, until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for ctx.Err() == nil {
		for c.bytes() > c.options.Size && c.dropOne() {
			c.emptyTrash()
		}
		c.emptyTrash()
		select {
		case <-c.chores:
		case <-ctx.Done():
		}
	}
}

func (c *Cache) bytes() (total int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, layer := range c.index.Layers {
		total += layer.Bytes
	}
	for _, image := range c.index.Images {
		total += image.Bytes
	}
	return total
}

func (c *Cache) emptyTrash() {
	c.emptying.Lock()
	defer c.emptying.Unlock()
	entries, _ := os.ReadDir(c.path(trashFolder))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), discardedPrefix) {
			_ = os.RemoveAll(c.path(trashFolder, entry.Name())) // The next round tries again.
		}
	}
}

// makeRoom drops what is not in use until the disk can take so many more bytes and files.
func (c *Cache) makeRoom(bytes, files int64) error {
	for hasEmptied := false; ; hasEmptied = true {
		space, err := disk.Measure(c.options.Dir, false)
		if err != nil {
			return err
		}
		spareBytes, spareInodes := min(space.Bytes.Total/20, mostSpareBytes), min(space.Inodes.Total/20, mostSpareInodes)
		if bytes <= space.Bytes.Free-spareBytes && files <= space.Inodes.Free-spareInodes {
			return nil
		}
		// What could never fit must not empty the cache.
		if bytes > space.Bytes.Free+c.bytes() && hasEmptied || hasEmptied && !c.dropOne() {
			return ErrNoRoom
		}
		c.emptyTrash()
	}
}

// dropOne discards the layers that no image has, or else the unused image that was used longest ago.
// It reports whether there was anything to drop.
func (c *Cache) dropOne() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.looseLayers()) == 0 {
		inUse, images := c.imagesInUse(), c.byLastUse()
		oldest := slices.IndexFunc(images, func(digest schema.Digest) bool { return !inUse[digest] })
		if oldest < 0 {
			return false
		}
		delete(c.index.Images, images[oldest])
		c.discard(c.path(treesFolder, images[oldest].Hex()))
	}
	for _, layer := range c.looseLayers() {
		delete(c.index.Layers, layer)
		c.discard(c.path(layersFolder, layer.Hex()))
	}
	c.save()
	return true
}

// looseLayers returns those that no image has, and no pull needs.
func (c *Cache) looseLayers() []schema.Digest {
	loose := maps.Clone(c.index.Layers)
	for _, image := range c.index.Images {
		for _, layer := range image.Layers {
			delete(loose, layer)
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(loose)), func(layer schema.Digest) bool { return c.needed[layer] > 0 })
}
