//go:build linux

package image

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

var errNotCached = errors.New("the user has not had this image on this node")

// proof says that a user has shown their right to all of an image. Its fields are set if the image is new to the node.
type proof struct {
	record *imageRecord
	tree   string
}

// use returns a cached image to a user who has been allowed it, or now has a proof.
func (c *Cache) use(digest schema.Digest, wanted grant, attempt schema.AttemptID, shown *proof) (Image, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if shown != nil && shown.record != nil {
		// The tree is there already if a container has outlived its record.
		if err := os.Rename(shown.tree, c.path(treesFolder, digest.Hex())); err != nil && !errors.Is(err, os.ErrExist) {
			return Image{}, err
		}
		c.index.Images[digest] = shown.record
	}
	record := c.index.Images[digest]
	if record == nil || shown == nil && !slices.ContainsFunc(record.Grants, func(granted grant) bool { return granted.User == wanted.User }) {
		return Image{}, errNotCached
	}
	record.UsedAt = time.Now()
	isNews := !slices.Contains(record.Grants, wanted)
	if isNews {
		record.Grants = append(record.Grants, wanted)
	}
	if isNews || time.Since(c.savedAt) > time.Minute {
		c.save()
	}
	scratch, err := c.newScratch(attempt, digest)
	return Image{record.Config, scratch}, err
}

// noteResolved records what a user's tag stands for now. Jobs that are pinned to an older image may go on using that.
func (c *Cache) noteResolved(wanted grant, current schema.Digest) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for digest, record := range c.index.Images {
		isOutdated := digest != current && slices.Contains(record.Grants, wanted)
		switch at := slices.Index(record.Outdated, wanted); {
		case isOutdated && at < 0:
			record.Outdated = append(record.Outdated, wanted)
			c.save()
		case !isOutdated && at >= 0:
			record.Outdated = slices.Delete(record.Outdated, at, at+1)
			c.save()
		}
	}
}

// lastResolved returns the cached image that a user's tag last stood for, or "".
func (c *Cache) lastResolved(wanted grant) schema.Digest {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, digest := range slices.Backward(c.byLastUse()) {
		if record := c.index.Images[digest]; slices.Contains(record.Grants, wanted) && !slices.Contains(record.Outdated, wanted) {
			return digest
		}
	}
	return ""
}

func (c *Cache) need(layers []schema.Digest, change int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, layer := range layers {
		c.needed[layer] += change
		if c.needed[layer] == 0 {
			delete(c.needed, layer)
		}
	}
	c.wake()
}

func (c *Cache) layer(digest schema.Digest) (_ layerRecord, isCached bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if record := c.index.Layers[digest]; record != nil {
		return *record, true
	}
	return layerRecord{}, false
}

// addLayer allows a user a layer, and takes in its files if it is new. The registry, unless empty, has served it.
func (c *Cache) addLayer(digest schema.Digest, user int, registry string, made unpacked) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	record := c.index.Layers[digest]
	if record == nil {
		if err := os.Rename(made.folder, c.path(layersFolder, digest.Hex())); err != nil {
			return err
		}
		record = &layerRecord{Bytes: made.bytes}
		c.index.Layers[digest] = record
	}
	if !slices.Contains(record.Users, user) {
		record.Users = append(record.Users, user)
	}
	if registry != "" && !slices.Contains(record.Registries, registry) {
		record.Registries = append(record.Registries, registry)
	}
	if made.folder != "" { // Anything else can wait for the image's own record.
		c.save()
	}
	return nil
}
