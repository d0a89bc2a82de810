package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newNodes(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "nodes [NAME]",
		Short: "Show the nodes and their GPUs",
		Long: `List the nodes, with what is allocated of what each offers. Each GPU is drawn as . (free),
# (used), + (shared), x (excluded) or - (withheld by limit or reserved). With a name, show that
node's measured use, confinement, attributes, devices and providers.`,
		Example: "  clusterctl nodes\n  clusterctl nodes gpu-07\n  clusterctl nodes --json",
		Args:    between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if len(arguments) == 1 {
					return showNode(command.Context(), cluster, streams, schema.NodeName(arguments[0]), asJSON)
				}
				return listNodes(command.Context(), cluster, streams, asJSON)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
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
