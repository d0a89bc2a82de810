package command

import (
	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
)

func newQueues(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "queues",
		Short: "Show the queue tree and what each queue uses",
		Long: `Show each queue's jobs, and its use against its guarantee and limit, with percentages resolved.
A queue's figures include those of the queues below it. Where the configuration has them, it adds
GPUs by type, past use, total limits, and what is left of each allowance.`,
		Example: "  clusterctl queues\n  clusterctl queues --json",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				queues, err := cluster.Queues(command.Context())
				switch {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, queues)
				default:
					return streams.Print(render.Queues(queues))
				}
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
