package command

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/config"
)

func newFmt(streams *console.Console) *cobra.Command {
	var check, recursive bool
	command := &cobra.Command{
		Use:   "fmt [DIR]",
		Short: "Rewrite a configuration in the standard layout",
		Long: `Rewrite the *.hcl files of a directory, or one file, in the standard layout, and list those
that changed. If any file has a syntax error, none is rewritten.`,
		Example: "  clusterctl fmt\n  clusterctl fmt --check --recursive examples/teams",
		Args:    cli.Between(0, 1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			list := config.Files
			if recursive {
				list = config.FilesBelow
			}
			return formatFiles(streams, configurationPath(arguments), list, check)
		},
	}
	command.Flags().BoolVar(&check, "check", false, "change nothing: list the files that would change, and exit 1 if there are any")
	command.Flags().BoolVar(&recursive, "recursive", false, "also cover the subdirectories, such as those of modules")
	return command
}

func formatFiles(streams *console.Console, path string, list func(path string) ([]string, error), check bool) error {
	if err := checkNotSavedPlan(path); err != nil {
		return err
	}
	files, err := list(path)
	if err != nil {
		return err
	}
	changed, err := reformatted(streams, files)
	if err != nil {
		return err
	}
	for _, file := range slices.Sorted(maps.Keys(changed)) {
		if !check {
			if err := rewrite(file, changed[file]); err != nil {
				return err
			}
		}
		if err := streams.Print(console.Safe(file) + "\n"); err != nil {
			return err
		}
	}
	if check && len(changed) > 0 {
		return fmt.Errorf("%s not formatted: run this again without --check", render.Count(len(changed), "file"))
	}
	return nil
}

// reformatted returns the new content of each file that would change. It reports every file that it cannot format.
func reformatted(streams *console.Console, files []string) (changed map[string][]byte, failure error) {
	changed = make(map[string][]byte)
	for _, file := range files {
		formatted, differs, err := config.Format(file)
		if err != nil {
			report(streams, err)
			failure = exitFailure
		} else if differs {
			changed[file] = formatted
		}
	}
	return changed, failure
}

// rewrite replaces a file whole or not at all, and keeps its mode and any link to it.
func rewrite(file string, content []byte) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	return maybe.WriteFile(file, content, info.Mode().Perm())
}
