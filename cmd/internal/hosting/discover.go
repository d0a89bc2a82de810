package hosting

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/agent"
)

func newDiscover(streams *console.Console) *cobra.Command {
	var (
		options agent.Options
		sources providerFlags
		asJSON  bool
	)
	command := &cobra.Command{
		Use:   "discover",
		Short: "Show what this machine would offer as a node",
		Long: `Ask each provider once, and show this machine's resources, attributes and devices, why any
provider found nothing, and how tasks would be confined. It needs no cluster. Run it as the
agent's user and with the agent's flags. A provider that fails is shown, and the exit code is 0.`,
		Example:           "  clusterctl discover\n  clusterctl discover --plugin-dir /etc/clusterctl/plugins --json",
		Args:              cli.Between(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Providers, err = sources.providers(); err != nil {
				return err
			}
			ctx, stop := cli.UntilSignal(command.Context())
			defer stop()
			node, err := agent.Discover(ctx, options)
			switch {
			case ctx.Err() != nil:
				return errors.New("interrupted before every provider had answered")
			case err != nil:
				return err
			case asJSON:
				return console.PrintJSON(streams, node)
			default:
				return streams.Print(render.Discovered(node))
			}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one node as JSON")
	sources.register(command.Flags(), &options)
	return command
}
