package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
)

func newStatus(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster at a glance",
		Long:    "Show the live version and who applied it, the nodes and jobs by state, what is allocated,\nand where the web page is.",
		Example: "  clusterctl status\n  clusterctl status --json",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				return showStatus(command.Context(), cluster, streams, asJSON)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func showStatus(ctx context.Context, cluster connect.Cluster, streams *console.Console, asJSON bool) error {
	status, err := cluster.Status(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		return console.PrintJSON(streams, status)
	}
	return streams.Print(render.Status(status, cluster.Place))
}
