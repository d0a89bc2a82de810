//go:build linux

package image

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/disk"
	"github.com/clusterctl/clusterctl/schema"
)

// The parts of the directory.
const (
	indexFile    = "index.json"
	layersFolder = "layers"
	treesFolder  = "trees"
	usesFolder   = "uses"
	trashFolder  = "trash"
)

const defaultTimeout = 2 * time.Minute

// Options configure a Cache. Dir, BootID and Changed are required.
type Options struct {
	Dir string
	// Size is in bytes. The default is a quarter of the disk.
	Size int64
	// AuthFile holds the node's credentials, which serve a user who has none for a registry.
	AuthFile string
	// PlainHTTP lists the hosts that are reached without TLS.
	PlainHTTP []string
	// Timeout is how long a pull may make no progress.
	Timeout time.Duration
	// BootID is another after each start of the machine.
	BootID string
	// Changed is called when Keys may have changed. It must not block.
	Changed func()
}

// Cache is one agent's images. It is safe for concurrent use.
type Cache struct {
	options   Options
	lock      *flock.Flock
	transport http.RoundTripper
	// chores wakes Run.
	chores chan struct{}
	// emptying is held while the trash is emptied, so that no one drops an image for room that is about to be free.
	emptying sync.Mutex

	mutex   sync.Mutex
	index   index
	savedAt time.Time
	// needed counts the pulls under way that need each layer, which keeps it from being dropped.
	needed map[schema.Digest]int
	// jobs holds the downloads and the builds of trees that are under way.
	jobs map[jobKey]*job
}

// index lists what is complete. The directory may hold more, which Open removes.
type index struct {
	// BootID is that of the last change. Layers reach the disk only once an image has them.
	BootID string                         `json:"boot_id"`
	Layers map[schema.Digest]*layerRecord `json:"layers"`
	Images map[schema.Digest]*imageRecord `json:"images"`
}

type layerRecord struct {
	Bytes int64 `json:"bytes"`
	// Users are the ids of those who may have it, and Registries the hosts that have served it.
	Users      []int    `json:"users"`
	Registries []string `json:"registries"`
}

type imageRecord struct {
	Config Config          `json:"config"`
	Layers []schema.Digest `json:"layers"`
	// Bytes is what its tree takes beside the layers.
	Bytes  int64     `json:"bytes"`
	UsedAt time.Time `json:"used_at"`
	// Grants say who has been allowed the image, and under which reference.
	Grants []grant `json:"grants"`
	// Outdated holds those of the Grants whose tag has since been found to stand for another image.
	Outdated []grant `json:"outdated,omitempty"`
}

type grant struct {
	User int             `json:"user"`
	Ref  schema.ImageRef `json:"ref"`
}

// Config is what an image says about running it.
type Config struct {
	// Command is its entrypoint, followed by its default arguments.
	Command []string `json:"command"`
	Env     []string `json:"env"`
	Workdir string   `json:"workdir"`
}

// Open takes over the directory, and releases the images of every attempt that is not open.
// Its error says why the node cannot run images.
func Open(options Options, open []schema.AttemptID) (_ *Cache, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("its agent is not root")
	}
	c := &Cache{
		options: options, lock: flock.New(filepath.Join(options.Dir, "lock")), transport: newTransport(options.PlainHTTP),
		chores: make(chan struct{}, 1), needed: map[schema.Digest]int{}, jobs: map[jobKey]*job{},
	}
	for _, folder := range []string{layersFolder, treesFolder, usesFolder, trashFolder} {
		err = cmp.Or(err, os.MkdirAll(c.path(folder), 0o700))
	}
	if err = cmp.Or(err, os.Chown(options.Dir, 0, 0), os.Chmod(options.Dir, 0o700)); err != nil {
		return nil, err
	}
	if isLocked, err := c.lock.TryLock(); !isLocked {
		return nil, cmp.Or(err, fmt.Errorf("another agent is using %s", options.Dir))
	}
	space, err := disk.Measure(options.Dir, true)
	if err = cmp.Or(err, c.probe()); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.options.Size, c.options.Timeout = cmp.Or(options.Size, space.Bytes.Total/4), cmp.Or(options.Timeout, defaultTimeout)
	c.load()
	c.releaseAllBut(open)
	leftovers, _ := filepath.Glob(c.path(trashFolder, "*"))
	for _, folder := range leftovers {
		c.discard(folder)
	}
	return c, nil
}

// Close lets another agent have the directory.
func (c *Cache) Close() error { return c.lock.Unlock() }

func (c *Cache) path(parts ...string) string {
	return filepath.Join(append([]string{c.options.Dir}, parts...)...)
}

// probe builds a container of an empty image. A disk that is full for now says nothing about the node.
func (c *Cache) probe() error {
	scratch, err := c.newWorkFolder()
	if err == nil {
		defer func() { _ = os.RemoveAll(scratch) }()
		err = os.Mkdir(filepath.Join(scratch, container.ImageLink), 0o755)
	}
	if err == nil {
		spec := container.Spec{Scratch: scratch, SharedMemory: sharedMemoryFolder}
		err = container.OnOwnThread(func() error { return spec.Enter(container.User{}, "/") })
	}
	if err == nil || isFull(err) {
		return nil
	}
	return fmt.Errorf("%w; containers need Linux 5.12, and an image directory on a local disk", err)
}

// load makes the index and the directory agree. A damaged index costs only new pulls.
func (c *Cache) load() {
	content, _ := os.ReadFile(c.path(indexFile))
	if json.Unmarshal(content, &c.index) != nil || c.index.Layers == nil || c.index.Images == nil {
		c.index = index{Layers: map[schema.Digest]*layerRecord{}, Images: map[schema.Digest]*imageRecord{}}
	}
	if c.index.BootID != c.options.BootID {
		for _, layer := range c.looseLayers() {
			delete(c.index.Layers, layer)
		}
	}
	c.index.BootID = c.options.BootID
	reconcile(c, layersFolder, c.index.Layers, nil)
	reconcile(c, treesFolder, c.index.Images, c.imagesInUse())
}

// reconcile forgets the records that have no folder, and discards the folders that have no record and are not in use.
func reconcile[Record layerRecord | imageRecord](c *Cache, folder string, records map[schema.Digest]*Record, inUse map[schema.Digest]bool) {
	entries, _ := os.ReadDir(c.path(folder))
	present := map[schema.Digest]bool{}
	for _, entry := range entries {
		digest := digestOf(entry.Name())
		present[digest] = true
		if records[digest] == nil && !inUse[digest] {
			c.discard(c.path(folder, entry.Name()))
		}
	}
	maps.DeleteFunc(records, func(digest schema.Digest, _ *Record) bool { return !present[digest] })
}

func digestOf(folderName string) schema.Digest { return schema.Digest("sha256:" + folderName) }

// save is called with the mutex held. If it fails, the next agent pulls again what is missing from the index.
func (c *Cache) save() {
	c.savedAt = time.Now()
	if content, err := json.Marshal(c.index); err == nil {
		_ = renameio.WriteFile(c.path(indexFile), content, 0o600, renameio.WithTempDir(c.path(trashFolder)))
	}
	c.options.Changed()
}

// Keys returns those of the references that were used last, in ascending order.
func (c *Cache) Keys() (keys []schema.ImageKey) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, digest := range slices.Backward(c.byLastUse()) {
		for _, granted := range c.index.Images[digest].Grants {
			if key := granted.Ref.Key(); len(keys) < schema.MaxNodeImages && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// byLastUse returns the images, the one that was used longest ago first.
func (c *Cache) byLastUse() []schema.Digest {
	return slices.SortedFunc(maps.Keys(c.index.Images), func(a, b schema.Digest) int {
		return cmp.Or(c.index.Images[a].UsedAt.Compare(c.index.Images[b].UsedAt), cmp.Compare(a, b))
	})
}

// newWorkFolder makes a folder for something that is yet to be complete.
func (c *Cache) newWorkFolder() (string, error) { return os.MkdirTemp(c.path(trashFolder), "work-") }

// discard takes a folder out of use at once, and leaves it to Run to delete.
func (c *Cache) discard(folder string) {
	if err := os.Rename(folder, c.path(trashFolder, discardedPrefix+rand.Text())); isFull(err) {
		_ = os.RemoveAll(folder)
	}
	c.wake()
}

func (c *Cache) wake() {
	select {
	case c.chores <- struct{}{}:
	default:
	}
}

// jobKey names a piece of work that is done once for all who need it. Downloads from different
// registries do not wait for each other, so that no user can hold up another with a slow one.
type jobKey struct {
	digest schema.Digest
	origin string
}

// job is that work while it is under way.
type job struct {
	done chan struct{}
	read counter
}

// takeTurn waits until no one else does a job, and tells watch of each whom it waits for, and last of the caller's own.
func (c *Cache) takeTurn(ctx context.Context, key jobKey, watch func(*job)) (own *job, finish func(), _ error) {
	own = &job{done: make(chan struct{})}
	for {
		c.mutex.Lock()
		current := cmp.Or(c.jobs[key], own)
		c.jobs[key] = current
		c.mutex.Unlock()
		watch(current)
		if current == own {
			break
		}
		select {
		case <-current.done:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	return own, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.jobs, key)
		close(own.done)
	}, nil
}
