package command

import (
	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
)

func newHistory(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "history",
		Short: "Show who applied what, and when",
		Long: `List the kept versions of the configuration, newest first, with their git commits and messages.
CHANGES counts the objects that were added (+), changed (~) and destroyed (-).`,
		Example: "  clusterctl history\n  clusterctl history --json",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				history, err := cluster.History(command.Context())
				if count := len(history); err == nil && count > 0 && history[count-1].Version > 1 {
					streams.Notef("Versions before %d have expired.", history[count-1].Version)
				}
				switch {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, history)
				default:
					return streams.Print(render.History(history))
				}
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
