package slurm

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// container is what the options of pyxis, Slurm's plugin for containers, ask for.
type container struct {
	// image is empty for none.
	image   schema.ImageRef
	mounts  []schema.Mount
	workdir string
}

// readContainer takes relative paths from a folder.
func readContainer(g *given, folder, home string) (boxed container) {
	boxed.image = read(g, "container-image", func(text string) (schema.ImageRef, error) {
		if strings.HasSuffix(text, ".sqsh") || strings.IndexAny(text, "./") == 0 {
			return "", errors.New("a squashfs file cannot be run: name an image in a registry, or an OCI layout as oci:/PATH")
		}
		image := schema.ImageRef(strings.Replace(strings.TrimPrefix(text, "docker://"), "#", "/", 1))
		return image, image.Check()
	})
	for _, name := range []optionName{"container-mounts", "container-workdir", "container-env", "container-name", "container-mount-home"} {
		if g.has(name) && !g.has("container-image") {
			g.refuse(name, errors.New("it needs --container-image, since no container outlives its step"))
		}
	}
	for _, item := range g.list("container-mounts") {
		mount, err := parseMount(item, folder)
		g.refuse("container-mounts", err)
		boxed.mounts = append(boxed.mounts, mount)
	}
	if g.has("container-mount-home") && home != "/" {
		boxed.mounts = append(boxed.mounts, schema.Mount{Source: home})
	}
	boxed.workdir = g.text("container-workdir")
	return boxed
}

// parseMount reads SOURCE[:TARGET[:FLAGS]], whose flags have "+" between them.
func parseMount(text, folder string) (mount schema.Mount, _ error) {
	source, rest, _ := strings.Cut(text, ":")
	target, flags, _ := strings.Cut(rest, ":")
	if !path.IsAbs(source) {
		source = path.Join(folder, source)
	}
	mount = schema.Mount{Source: source, Target: target}
	for flag := range strings.SplitSeq(flags, "+") {
		if !slices.Contains([]string{"", "ro", "rw", "bind", "rbind"}, flag) {
			return mount, fmt.Errorf("the mount flag %.20q cannot be honoured", flag)
		}
		mount.ReadOnly = mount.ReadOnly || flag == "ro"
	}
	return mount, mount.Check()
}
