//go:build linux

package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/schema"
)

const tagAnnotation = "org.opencontainers.image.ref.name"

// layout is a folder in the OCI image layout.
type layout struct {
	folder, tag string
	user        container.User
}

func (l layout) registry() string                           { return "" }
func (l layout) grants(context.Context, schema.Digest) bool { return false }

func (l layout) lookUp(context.Context) (schema.Digest, error) {
	file, err := l.open("index.json")
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	var index manifest
	if json.NewDecoder(io.LimitReader(file, maxDocumentBytes)).Decode(&index) != nil {
		return "", errors.New("the index.json of its layout is damaged")
	}
	var tags []string
	matches := slices.DeleteFunc(index.Manifests, func(each v1.Descriptor) bool {
		tags = append(tags, each.Annotations[tagAnnotation])
		return l.tag != "" && each.Annotations[tagAnnotation] != l.tag
	})
	slices.Sort(tags)
	switch tags = slices.Compact(tags); {
	case len(matches) == 0:
		return "", errors.New("its layout has no image with that tag")
	case l.tag == "" && len(tags) > 1:
		return "", fmt.Errorf("its layout has several tags, so name one as oci:PATH:TAG: %.200s", strings.Join(tags, ", "))
	}
	digest, err := choosePlatform(matches)
	if err == nil && !digest.IsValid() {
		return "", errNoImage
	}
	return digest, err
}

func (l layout) openManifest(ctx context.Context, digest schema.Digest) (io.ReadCloser, error) {
	return l.openBlob(ctx, digest)
}

func (l layout) openBlob(_ context.Context, digest schema.Digest) (io.ReadCloser, error) {
	return l.open("blobs/sha256/" + digest.Hex())
}

func (l layout) open(name string) (io.ReadCloser, error) {
	file, err := openAs(l.user, filepath.Join(l.folder, name))
	if err != nil {
		return nil, fmt.Errorf("cannot read %.25s of its layout as %s: %w; name a folder on the node that holds an OCI layout", name, l.user.Name, err)
	}
	return file, nil
}

// openAs opens a regular file with a user's rights. It follows no link of /proc, which could lead to what the agent has open.
func openAs(user container.User, path string) (file *os.File, _ error) {
	err := container.OnOwnThread(func() error {
		return user.Act(func() error {
			how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY, Resolve: unix.RESOLVE_NO_MAGICLINKS}
			descriptor, err := unix.Openat2(unix.AT_FDCWD, path, &how)
			if err == nil {
				file = os.NewFile(uintptr(descriptor), "a file")
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errors.New("it is not a regular file"), file.Close())
	}
	return file, nil
}
