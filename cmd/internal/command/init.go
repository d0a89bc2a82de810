package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/cmd/internal/starter"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

func newInit(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter configuration for the nodes that are there",
		Long: `Write DIR/cluster.hcl: a pool for each model of GPU in the cluster, two queues, and an example job.
It applies nothing. It refuses a directory that holds *.hcl files, and a cluster to which a
configuration has been applied: export prints that one.`,
		Example: "  clusterctl init\n  clusterctl init cluster-config",
		Args:    cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			directory := configurationPath(arguments)
			if err := checkUnconfigured(directory); err != nil {
				return err
			}
			nodes, err := nodesOfNewCluster(command.Context(), target, streams)
			if err != nil {
				return err
			}
			source, err := starter.Configuration(nodes)
			if err != nil {
				return err
			}
			filename := filepath.Join(directory, "cluster.hcl")
			if err := createFile(filename, source); err != nil {
				return err
			}
			fit := "for " + render.Count(len(nodes), "node")
			if len(nodes) == 0 {
				fit = "a generic one, since there are no nodes yet"
			}
			return streams.Print(fmt.Sprintf("Wrote the configuration %s, %s. Edit it, then plan and apply it.\n", console.Safe(filename), fit))
		},
	}
}

func checkUnconfigured(directory string) error {
	files, err := config.Files(directory)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case directory == "":
		return errors.New("DIR is empty: name a directory, or leave it out")
	case absent && filepath.Ext(directory) == ".hcl", len(files) == 1 && files[0] == filepath.Clean(directory):
		return fmt.Errorf("%s names a file, and init takes a directory, in which it writes cluster.hcl", directory)
	case len(files) > 0:
		return fmt.Errorf("there is a configuration already, in %s: name a new directory", files[0])
	case absent:
		// A link that leads nowhere is also "not there", yet stands for someone's file.
		if _, statErr := os.Stat(directory); statErr != nil {
			return nil
		}
	}
	return err
}

// nodesOfNewCluster refuses a cluster that has a configuration, which a starter would destroy.
func nodesOfNewCluster(ctx context.Context, target *connect.Target, streams *console.Console) (nodes []api.Node, err error) {
	if exists, err := target.Exists(); !exists {
		return nil, err
	}
	err = target.Use(ctx, streams, func(cluster connect.Cluster) error {
		status, err := cluster.Status(ctx)
		if err != nil {
			return err
		}
		if status.Version > 0 {
			return fmt.Errorf("the cluster at %s has a configuration already, version %d: get it with `clusterctl export > cluster.hcl`", cluster.Place, status.Version)
		}
		nodes, err = cluster.Nodes(ctx)
		return err
	})
	return nodes, err
}

// createFile never replaces a file, and leaves none that is cut short.
func createFile(filename, content string) error {
	if err := os.MkdirAll(filepath.Dir(filename), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filename, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(filename))
	}
	return nil
}
