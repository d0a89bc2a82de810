//go:build linux

package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
	"github.com/clusterctl/clusterctl/schema"
)

// describeTree has each file's kind, mode, owner and content, the time of a regular one, and the first name of its inode.
func describeTree(t *testing.T, root string) map[string]string {
	described, firstNames := map[string]string{}, map[uint64]string{}
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		must(t, err)
		info, err := os.Lstat(path)
		must(t, err)
		name, _ := filepath.Rel(root, path)
		status := info.Sys().(*syscall.Stat_t)
		target, _ := os.Readlink(path)
		described[name] = fmt.Sprint(info.Mode(), status.Uid, status.Gid, target)
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			must(t, err)
			if firstNames[status.Ino] == "" {
				firstNames[status.Ino] = name
			}
			described[name] += fmt.Sprintf(" %x %d %s", sha256.Sum256(content), info.ModTime().Unix(), firstNames[status.Ino])
		}
		return nil
	}))
	return described
}

func TestTheTreeEqualsUmocis(t *testing.T) {
	t.Parallel()
	image := imagetest.New(t).Add(
		file{Name: "./"}, file{Name: "usr/lib/"}, file{Name: "lib", Type: tar.TypeSymlink, Link: "usr/lib"},
		file{Name: "tmp/", Mode: 0o1777}, file{Name: "home/ann/", Mode: 0o700, Owner: 1234}, file{Name: "home/ann/notes", Content: "a", Owner: 1234},
		file{Name: "bin/su", Content: "su", Mode: 0o4755}, file{Name: "bin/alias", Type: tar.TypeLink, Link: "bin/su"},
		file{Name: "gone", Content: "g"}, file{Name: "old/deep/file"}, file{Name: "opaque/old"}, file{Name: "opaque/kept/old"},
		file{Name: "becomes-folder"}, file{Name: "becomes-file/inner"}, file{Name: "queue", Type: tar.TypeFifo},
		file{Name: "elsewhere/precious"}, file{Name: "was-link", Type: tar.TypeSymlink, Link: "/elsewhere"},
		file{Name: "dangling", Type: tar.TypeSymlink, Link: "/made/later"}, file{Name: "caf\xe9 \n:,\\"},
	).Add(
		file{Name: ".wh.gone"}, file{Name: ".wh.old"}, file{Name: ".wh.never-was"}, file{Name: "tmp/implied"},
		file{Name: "opaque/early"}, file{Name: "opaque/.wh..wh..opq"}, file{Name: "opaque/kept/"}, file{Name: "opaque/late"},
		file{Name: "lib/through-link.so", Content: "l"}, file{Name: "bin/later-alias", Type: tar.TypeLink, Link: "home/ann/notes"},
		file{Name: "becomes-folder/"}, file{Name: "becomes-file", Content: "f"}, file{Name: "bin/su", Content: "new su"},
		file{Name: "was-link/"}, file{Name: "was-link/.wh..wh..opq"}, file{Name: "dangling/file"},
	)
	for layer := range 98 {
		image.Add(file{Name: fmt.Sprint("many/", layer%7), Content: fmt.Sprint(layer)}, file{Name: fmt.Sprint("many/.wh.", (layer+3)%7)})
	}
	image.Configure("--config.entrypoint=/bin/su", "--config.cmd=-l", "--config.env=A=b", "--config.workingdir=/tmp")
	bundle := filepath.Join(t.TempDir(), "bundle")
	imagetest.Run(t, "umoci", "unpack", "--image", image.Name(), bundle)
	want := describeTree(t, bundle+"/rootfs/")

	registry := imagetest.StartRegistry(t, false)
	for form, ref := range map[string]schema.ImageRef{
		"layout": image.Ref(),
		"docker": registry.Push(image, "docker:v1", "--format=v2s2"),
		"zstd":   image.Copy("--dest-compress-format=zstd").Ref(),
	} {
		pulled := openNode(t, Options{}, registry).pull(ref, newUser(t, "ann", 1234))
		if diff := cmp.Diff(want, describeTree(t, pulled.tree())); diff != "" {
			t.Errorf("as %s: %s", form, diff)
		}
		if diff := cmp.Diff(Config{Command: []string{"/bin/su", "-l"}, Env: []string{"A=b"}, Workdir: "/tmp"}, pulled.Config); diff != "" {
			t.Errorf("as %s: %s", form, diff)
		}
	}
}

func TestNoEntryReachesOutsideTheTree(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	must(t, os.WriteFile(outside+"/precious", []byte("kept"), 0o600))
	before := describeTree(t, outside)
	const up = "../../../../../../../../.."
	n, ann := openNode(t, Options{}), newUser(t, "ann", 1234)
	pulled := n.pull(imagetest.New(t).Add(
		file{Name: up + outside + "/dots"}, file{Name: outside + "/absolute"},
		file{Name: "link", Type: tar.TypeSymlink, Link: outside}, file{Name: "link/through", Content: "inside"},
		file{Name: "relative", Type: tar.TypeSymlink, Link: up + outside}, file{Name: "relative/precious", Content: "spoilt"},
		file{Name: "device", Type: tar.TypeChar},
	).Add(file{Name: "link/.wh.precious"}, file{Name: "relative/sub/", Mode: 0o777}).Ref(), ann)
	if got := pulled.read(outside + "/through"); got != "inside" {
		t.Errorf("a file behind a link has %q", got)
	}
	if _, err := os.Lstat(pulled.tree() + "device"); err == nil {
		t.Error("a device was made")
	}
	n.wantRefusal(imagetest.New(t).Add(file{Name: "stolen", Type: tar.TypeLink, Link: up + outside + "/precious"}).Ref(), ann, "cannot be unpacked")
	n.wantRefusal(imagetest.New(t).Add(file{Name: "a/.wh..."}).Ref(), ann, "names no file")
	n.wantRefusal(imagetest.New(t).Add(file{Name: "loop", Type: tar.TypeSymlink, Link: "loop/x"}, file{Name: "loop/file"}).Ref(), ann, "cannot be unpacked")
	if diff := cmp.Diff(before, describeTree(t, outside)); diff != "" {
		t.Error(diff)
	}
}

// joinPlatforms adds the images of other layouts to the first, under one index.
func joinPlatforms(t *testing.T, images map[string]imagetest.Image) imagetest.Image {
	joined := imagetest.New(t)
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: "application/vnd.oci.image.index.v1+json"}
	for architecture, image := range images {
		image.Configure("--architecture=" + architecture)
		imagetest.Run(t, "cp", "-r", image.Dir+"/blobs", joined.Dir)
		content, err := os.ReadFile(image.Dir + "/index.json")
		must(t, err)
		var own v1.IndexManifest
		must(t, json.Unmarshal(content, &own))
		own.Manifests[0].Platform, own.Manifests[0].Annotations = &v1.Platform{OS: "linux", Architecture: architecture}, nil
		index.Manifests = append(index.Manifests, own.Manifests[0])
	}
	content, err := json.Marshal(index)
	must(t, err)
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	must(t, os.WriteFile(joined.Dir+"/blobs/sha256/"+digest, content, 0o644))
	must(t, os.WriteFile(joined.Dir+"/index.json", fmt.Appendf(nil,
		`{"schemaVersion": 2, "manifests": [{"mediaType": %q, "digest": "sha256:%s", "size": %d, "annotations": {%q: "v1"}}]}`,
		index.MediaType, digest, len(content), tagAnnotation), 0o644))
	return joined
}

func TestTheNodesPlatformIsChosen(t *testing.T) {
	t.Parallel()
	built := func(architecture string) imagetest.Image {
		return imagetest.New(t).Add(file{Name: "built-for", Content: architecture})
	}
	registry := imagetest.StartRegistry(t, false)
	n, ann := openNode(t, Options{}, registry), newUser(t, "ann", 1234)
	several := joinPlatforms(t, map[string]imagetest.Image{"s390x": built("s390x"), runtime.GOARCH: built(runtime.GOARCH), "riscv64": built("riscv64")})
	for _, ref := range []schema.ImageRef{registry.Push(several, "several:v1", "--all"), several.Ref()} {
		if got := n.pull(ref, ann).read("built-for"); got != runtime.GOARCH {
			t.Errorf("%s gave the build for %s", ref, got)
		}
	}
	n.wantRefusal(registry.Push(joinPlatforms(t, map[string]imagetest.Image{"s390x": built("s390x")}), "others:v1", "--all"), ann, `built for "linux/s390x"`)
	n.wantRefusal(registry.Push(built("s390x").Configure("--architecture=s390x"), "other:v1"), ann, `built for "linux/s390x"`)
}
