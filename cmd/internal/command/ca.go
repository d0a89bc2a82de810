package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

func newCA(target *connect.Target, streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "ca",
		Short:   "Replace the cluster's CA",
		Long:    "Replace the CA by which agents and users trust the servers, while they stay connected. These commands take an admin's token.",
		Example: "  clusterctl ca rotate\n  clusterctl ca status\n  clusterctl ca finish",
		Args:    onlySubcommands("rotate, status or finish"),
		RunE:    showHelp,
	}
	rotate := showingCA(target, streams, (*client.Client).RotateCA, &cobra.Command{
		Use:   "rotate",
		Short: "Make a new CA, and keep the old one for an overlap",
		Long: `Make a new CA. Running agents follow within 20 seconds, and a login at its next command.
The old CA keeps working until "clusterctl ca finish". Upgrade every server first.`,
		Example: "  clusterctl ca rotate",
	})
	status := showingCA(target, streams, (*client.Client).CA, &cobra.Command{
		Use:     "status",
		Short:   "Show who trusts only the old CA",
		Long:    "Show the CA's fingerprint, and the nodes, tokens and running jobs that are not known to trust it.",
		Example: "  clusterctl ca status --json",
	})
	var force bool
	endOverlap := func(cluster *client.Client, ctx context.Context) (api.CAStatus, error) {
		return cluster.FinishCA(ctx, force)
	}
	finish := showingCA(target, streams, endOverlap, &cobra.Command{
		Use:     "finish",
		Short:   "End the overlap, and delete the old CA's key",
		Long:    `Retire the old CA for good. This is refused while "clusterctl ca status" lists anyone.`,
		Example: "  clusterctl ca finish --force",
	})
	finish.Flags().BoolVar(&force, "force", false, "lock out those who trust only the old CA")
	command.AddCommand(rotate, status, finish)
	return command
}

// showingCA completes a command that makes one call, and prints the CA's status after it.
func showingCA(target *connect.Target, streams *console.Console, call func(*client.Client, context.Context) (api.CAStatus, error), command *cobra.Command) *cobra.Command {
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.Args = cli.Between(0, 0)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
			status, err := call(cluster.Client, command.Context())
			switch {
			case err != nil:
				return err
			case *asJSON:
				return console.PrintJSON(streams, status)
			default:
				return streams.Print(render.CA(status))
			}
		})
	}
	return command
}
