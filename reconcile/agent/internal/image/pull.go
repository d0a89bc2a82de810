//go:build linux

package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	parallelDownloads = 3
	// lookupPatience is how long a registry gets to answer for a tag that the node remembers.
	lookupPatience = 5 * time.Second
)

// source is a registry's repository or an OCI layout, as one user may read it.
type source interface {
	// lookUp returns what the reference's tag stands for now.
	lookUp(ctx context.Context) (schema.Digest, error)
	openManifest(ctx context.Context, digest schema.Digest) (io.ReadCloser, error)
	openBlob(ctx context.Context, digest schema.Digest) (io.ReadCloser, error)
	// registry returns the host, or "" for a layout.
	registry() string
	// grants reports whether the source says that the user may fetch a blob.
	grants(ctx context.Context, digest schema.Digest) bool
}

// Pull gets one image for one user. No error of its methods names the image, since other users can read those.
type Pull struct {
	cache  *Cache
	source source
	grant  grant

	mutex sync.Mutex
	// layers holds the size of each layer, and how much of it the node has.
	layers  map[schema.Digest]layerProgress
	trouble string
}

type layerProgress struct {
	size int64
	// read is nil before the layer's turn.
	read *counter
}

// NewPull reads nothing yet.
func (c *Cache) NewPull(ref schema.ImageRef, user container.User) (*Pull, error) {
	if err := ref.Check(); err != nil {
		return nil, err
	}
	p := &Pull{cache: c, grant: grant{user.UID, ref}, layers: map[schema.Digest]layerProgress{}}
	if folder, tag, isLayout := ref.Layout(); isLayout {
		p.source = layout{folder: folder, tag: tag, user: user}
		return p, nil
	}
	var err error
	p.source, err = newRepository(ref, user, c.options.AuthFile, c.transport)
	return p, err
}

// Progress may be called at any time.
func (p *Pull) Progress() schema.Pull {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	progress := schema.Pull{Trouble: p.trouble}
	for _, layer := range p.layers {
		progress.Total += schema.Quantity(layer.size)
		if layer.read != nil {
			progress.Bytes += schema.Quantity(min(layer.read.Load(), layer.size))
		}
	}
	return progress
}

func (p *Pull) track(layer v1.Descriptor, read *counter) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.layers[schema.Digest(layer.Digest.String())] = layerProgress{layer.Size, read}
}

// Resolve returns what the reference stands for now. While its registry is down, that is what it last stood for.
func (p *Pull) Resolve(ctx context.Context) (digest schema.Digest, err error) {
	if digest = p.grant.Ref.Digest(); digest != "" {
		return digest, nil
	}
	if last := p.cache.lastResolved(p.grant); last != "" && p.source.registry() != "" {
		digest, err = p.lookUpOnce(ctx)
		if _, isTemporary := errors.AsType[temporary](err); isTemporary || errors.Is(err, errUnknownHost) {
			return last, ctx.Err()
		}
	} else {
		digest, err = persistFor(ctx, p, p.source.lookUp)
	}
	if err == nil {
		p.cache.noteResolved(p.grant, digest)
	}
	return digest, err
}

// lookUpOnce gives up soon, also where it is the file server with the user's credentials that hangs.
func (p *Pull) lookUpOnce(ctx context.Context) (schema.Digest, error) {
	found := make(chan schema.Digest, 1)
	err := untilStalled(ctx, min(lookupPatience, p.cache.options.Timeout), new(counter), new(time.Time), func() {}, func(ctx context.Context) error {
		digest, err := p.source.lookUp(ctx)
		found <- digest
		return err
	})
	if err != nil {
		return "", err
	}
	return <-found, nil
}

// Fetch returns the image with a digest, for a container of an attempt. It asks no one if the user has had it before.
func (p *Pull) Fetch(ctx context.Context, digest schema.Digest, attempt schema.AttemptID) (Image, error) {
	image, err := p.fetch(ctx, digest, attempt)
	if isFull(err) {
		return image, ErrNoRoom
	}
	return image, err
}

func (p *Pull) fetch(ctx context.Context, digest schema.Digest, attempt schema.AttemptID) (Image, error) {
	c := p.cache
	if image, err := c.use(digest, p.grant, attempt, nil); !errors.Is(err, errNotCached) {
		return image, err
	}
	layers, config, err := p.readImage(ctx, digest)
	if err != nil {
		return Image{}, err
	}
	record := &imageRecord{Config: config}
	for _, layer := range layers {
		record.Layers = append(record.Layers, schema.Digest(layer.Digest.String()))
		p.track(layer, nil)
	}
	c.need(record.Layers, 1)
	defer c.need(record.Layers, -1)
	downloads, downloading := errgroup.WithContext(ctx)
	downloads.SetLimit(parallelDownloads)
	for _, layer := range layers {
		downloads.Go(func() error { return p.obtainLayer(downloading, layer) })
	}
	if err := downloads.Wait(); err != nil {
		return Image{}, err
	}
	_, finish, err := c.takeTurn(ctx, jobKey{digest: digest, origin: treesFolder}, func(*job) {})
	if err != nil {
		return Image{}, err
	}
	defer finish()
	if image, err := c.use(digest, p.grant, attempt, &proof{}); !errors.Is(err, errNotCached) {
		return image, err
	}
	tree, err := c.buildTree(ctx, record)
	defer c.discard(tree)
	if err != nil {
		return Image{}, err
	}
	return c.use(digest, p.grant, attempt, &proof{record, tree})
}

// obtainLayer sees to it that the node has a layer, and that the user has a right to it.
//
// A user's own registry or layout can claim any digest. So its word counts only if the node has had
// the layer from that very registry. Any other source must deliver the bytes, which are then only checked.
func (p *Pull) obtainLayer(ctx context.Context, layer v1.Descriptor) error {
	c, digest, registry := p.cache, schema.Digest(layer.Digest.String()), p.source.registry()
	key := jobKey{digest, registry}
	if registry == "" {
		key.origin = fmt.Sprint("layout of ", p.grant.User)
	}
	own, finish, err := c.takeTurn(ctx, key, func(current *job) { p.track(layer, &current.read) })
	if err != nil {
		return err
	}
	defer finish()
	known, isCached := c.layer(digest)
	if isCached && (slices.Contains(known.Users, p.grant.User) || slices.Contains(known.Registries, registry) && p.source.grants(ctx, digest)) {
		own.read.Store(layer.Size)
		return c.addLayer(digest, p.grant.User, "", unpacked{})
	}
	return p.persist(ctx, &own.read, func(ctx context.Context) error {
		stream, err := p.source.openBlob(ctx, digest)
		if err != nil {
			return err
		}
		defer func() { _ = stream.Close() }()
		content := newBlob(ctx, stream, layer, &own.read)
		var made unpacked
		if !isCached {
			made, err = c.unpack(content)
			defer c.discard(made.folder)
		}
		if err := content.finish(err); err != nil {
			return err
		}
		return c.addLayer(digest, p.grant.User, registry, made)
	})
}
