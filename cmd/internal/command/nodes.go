package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newNodes(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON, asCSV bool
	command := &cobra.Command{
		Use:   "nodes [NAME]",
		Short: "Show the nodes and their GPUs",
		Long: `List the nodes, with what is allocated of what each offers. Each GPU is drawn as . (free),
# (used), + (shared), x (excluded) or - (withheld by limit or reserved). With a name, show that
node's measured use, confinement, attributes, devices and providers.

--csv writes the nodes as the fleet that simulate and server --simulated-nodes read: what each
has and reports itself, before the configuration's limit, reserved and attributes.`,
		Example: "  clusterctl nodes\n  clusterctl nodes gpu-07\n  clusterctl nodes --json\n  clusterctl nodes --csv > fleet.csv",
		Args:    cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if asCSV && asJSON {
				return cli.UsageError(command, "--csv does not go with --json")
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if asCSV {
					return printFleet(command.Context(), cluster, streams, arguments)
				}
				if len(arguments) == 1 {
					return showNode(command.Context(), cluster, streams, schema.NodeName(arguments[0]), asJSON)
				}
				return listNodes(command.Context(), cluster, streams, asJSON)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	command.Flags().BoolVar(&asCSV, "csv", false, "print a fleet for simulate")
	return command
}

func showNode(ctx context.Context, cluster connect.Cluster, streams *console.Console, name schema.NodeName, asJSON bool) error {
	node, err := cluster.Node(ctx, name)
	switch {
	case err != nil:
		return err
	case asJSON:
		return console.PrintJSON(streams, []api.Node{node})
	default:
		return streams.Print(render.Node(node))
	}
}

func printFleet(ctx context.Context, cluster connect.Cluster, streams *console.Console, arguments []string) (err error) {
	var nodes []schema.Node
	if len(arguments) == 1 {
		nodes, err = cluster.NodeFleet(ctx, schema.NodeName(arguments[0]))
	} else {
		nodes, err = cluster.Fleet(ctx)
	}
	if err != nil {
		return err
	}
	content, warnings := render.FleetCSV(nodes)
	if len(nodes) == 0 {
		warnings = append(warnings, "the cluster has no node, and a simulation needs one: add a row")
	}
	return printWithWarnings(streams, content, warnings)
}

func listNodes(ctx context.Context, cluster connect.Cluster, streams *console.Console, asJSON bool) error {
	nodes, err := cluster.Nodes(ctx)
	switch {
	case err != nil:
		return err
	case asJSON:
		return console.PrintJSON(streams, nodes)
	default:
		defer streams.Notef("%s", render.NodesFooter(nodes))
		return streams.Print(render.Nodes(nodes))
	}
}
