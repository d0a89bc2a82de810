//go:build linux

package image

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxDocumentBytes = 4 << 20
	// maxIndexDepth bounds the indexes that lie between a reference and its image.
	maxIndexDepth = 4
)

// manifest is an image's, or an index of the Manifests for several platforms.
type manifest struct {
	Manifests []v1.Descriptor `json:"manifests"`
	Config    v1.Descriptor   `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
}

// imageConfig is the part of an image's configuration that a task uses.
type imageConfig struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	Config       struct {
		Entrypoint, Cmd, Env []string
		WorkingDir           string
	} `json:"config"`
}

var errNoImage = errors.New("it is not a container image in the OCI format or in Docker's version 2")

// readImage returns the layers and the configuration of the image for this machine.
func (p *Pull) readImage(ctx context.Context, digest schema.Digest) ([]v1.Descriptor, Config, error) {
	found, err := readDocument[manifest](ctx, p, p.source.openManifest, digest)
	for depth := 0; err == nil && len(found.Manifests) > 0 && depth < maxIndexDepth; depth++ {
		if digest, err = choosePlatform(found.Manifests); err == nil {
			found, err = readDocument[manifest](ctx, p, p.source.openManifest, digest)
		}
	}
	if err != nil {
		return nil, Config{}, err
	}
	isMalformed := func(part v1.Descriptor) bool { return !schema.Digest(part.Digest.String()).IsValid() || part.Size < 0 }
	if isMalformed(found.Config) || slices.ContainsFunc(found.Layers, isMalformed) {
		return nil, Config{}, errNoImage
	}
	config, err := readDocument[imageConfig](ctx, p, p.source.openBlob, schema.Digest(found.Config.Digest.String()))
	switch {
	case err != nil:
	case config.OS == "":
		err = errNoImage
	case !isThisPlatform(config.OS, config.Architecture):
		err = errWrongPlatform(config.OS + "/" + config.Architecture)
	}
	run := config.Config
	return found.Layers, Config{Command: slices.Concat(run.Entrypoint, run.Cmd), Env: run.Env, Workdir: run.WorkingDir}, err
}

func isThisPlatform(system, architecture string) bool {
	return system == "linux" && architecture == runtime.GOARCH
}

func errWrongPlatform(offered string) error {
	return fmt.Errorf("it is built for %.200q, and the node is linux/%s: use another build, or require a node.arch that fits", offered, runtime.GOARCH)
}

// choosePlatform takes the first that is for this machine, or that names no platform.
func choosePlatform(manifests []v1.Descriptor) (schema.Digest, error) {
	var offered []string
	for _, each := range manifests {
		if each.Platform == nil || isThisPlatform(each.Platform.OS, each.Platform.Architecture) {
			return schema.Digest(each.Digest.String()), nil
		}
		if each.Platform.OS != "unknown" { // That is a build's attestation.
			offered = append(offered, each.Platform.String())
		}
	}
	return "", errWrongPlatform(strings.Join(offered, ", "))
}

type opener func(context.Context, schema.Digest) (io.ReadCloser, error)

// readDocument checks a document against its digest.
func readDocument[Document manifest | imageConfig](ctx context.Context, p *Pull, open opener, digest schema.Digest) (document Document, _ error) {
	if !digest.IsValid() {
		return document, errNoImage
	}
	content, err := persistFor(ctx, p, func(ctx context.Context) ([]byte, error) {
		stream, err := open(ctx, digest)
		if err != nil {
			return nil, err
		}
		defer func() { _ = stream.Close() }()
		content, err := io.ReadAll(io.LimitReader(stream, maxDocumentBytes+1))
		if err != nil && !isMismatch(err) {
			return nil, temporary{withoutAddress(err)}
		}
		return content, nil
	})
	switch {
	case err != nil:
		return document, err
	case len(content) > maxDocumentBytes:
		return document, fmt.Errorf("its manifest or configuration is over %s", schema.Memory.Format(maxDocumentBytes))
	case fmt.Sprintf("%x", sha256.Sum256(content)) != digest.Hex():
		return document, errors.New("its manifest or configuration is damaged: the content does not match the digest")
	case json.Unmarshal(content, &document) != nil:
		return document, errNoImage
	}
	return document, nil
}
