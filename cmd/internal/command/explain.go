package command

import (
	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

func newExplain(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "explain JOB",
		Short: "Say why a job waits and when it may start",
		Long: `For a job that waits: the reason, the limits that bear on it, what rules out each node, its
place in line, the room that is kept for it, and a start estimate where time limits allow one.
For any job: where it runs or how it ended, and why each earlier attempt ended.`,
		Example: "  clusterctl explain train\n  clusterctl explain 42 --json",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				explanation, err := cluster.Explain(command.Context(), client.JobRef(arguments[0]))
				switch {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, explanation)
				default:
					return streams.Print(render.Explanation(explanation))
				}
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
