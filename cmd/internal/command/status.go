package command

import (
	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
)

func newStatus(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster at a glance",
		Long:    "Show the live version and who applied it, the nodes and jobs by state, and what is allocated.",
		Example: "  clusterctl status\n  clusterctl status --json",
		Args:    between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				status, err := cluster.Status(command.Context())
				switch {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, status)
				default:
					return streams.Print(render.Status(status, cluster.Place))
				}
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
