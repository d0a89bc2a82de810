package command

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/schema"
)

// addImageFlags adds --image and --mount. A relative path in either starts from the current directory.
func addImageFlags(flags *pflag.FlagSet, image *schema.ImageRef, mounts *[]schema.Mount) {
	flags.Func("image", "run in a container of this `IMAGE`: a registry's, such as ubuntu:24.04, or oci:PATH[:TAG] on the node", func(text string) (err error) {
		if text == "" {
			return errors.New("it is empty")
		}
		if layout, isLayout := strings.CutPrefix(text, schema.LayoutPrefix); isLayout && !strings.HasPrefix(layout, "/") {
			layout, err = filepath.Abs(layout)
			text = schema.LayoutPrefix + layout
		}
		*image = schema.ImageRef(text)
		return errors.Join(err, checkUTF8(text))
	})
	flags.Func("mount", "show a path of the node in the container, as `SOURCE[:TARGET][:ro]` (repeatable)", func(text string) error {
		mount, err := parseMount(text)
		*mounts = append(*mounts, mount)
		return err
	})
}

func parseMount(text string) (mount schema.Mount, err error) {
	paths, isReadOnly := strings.CutSuffix(strings.TrimSuffix(text, ":rw"), ":ro")
	mount.ReadOnly = isReadOnly
	mount.Source, mount.Target, _ = strings.Cut(paths, ":")
	if mount.Source == "" || strings.Contains(mount.Target, ":") || strings.Contains(mount.Source, "source=") {
		return mount, errors.New("write SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro, such as /data:/mnt/data:ro")
	}
	if err := errors.Join(checkUTF8(text), cli.MakeAbsolute(&mount.Source)); err != nil {
		return mount, err
	}
	return mount, mount.Check()
}

// commandOrImage accepts no arguments only with --image, whose own command then runs.
func commandOrImage(command *cobra.Command, arguments []string) error {
	if command.Flags().Changed("image") {
		return nil
	}
	return atLeastOne(command, arguments)
}
