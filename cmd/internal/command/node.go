package command

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newNode(target *connect.Target, streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "node",
		Short: "Drain, resume or remove nodes, and clear their GPUs' faults",
		Long: `An operator's acts on nodes. No apply undoes them, and plan lists drains as drift.
Each acts on all of the nodes that it names, or on none.`,
		Example: "  clusterctl node drain gpu-07 --reason 'fan swap'\n  clusterctl node resume gpu-07",
		Args:    onlySubcommands("drain, resume, clear or remove. `clusterctl nodes NAME` shows a node"),
		RunE:    showHelp,
	}
	command.AddCommand(newNodeDrain(target, streams), newNodeResume(target, streams), newNodeRemove(target, streams), newNodeClear(target, streams))
	return command
}

func newNodeDrain(target *connect.Target, streams *console.Console) *cobra.Command {
	var request api.DrainRequest
	var isDryRun bool
	command := &cobra.Command{
		Use:   "drain NAME...",
		Short: "Keep new tasks off nodes",
		Long: `Keep new tasks off nodes until they are resumed. Their tasks run on, unless --evict is given.
It returns at once: a node is draining while it has tasks, and then drained.

A NAME may be a pattern, as in a block's hosts: 'gpu-[01-16,20]' or 'dgx-*'. Each must match a node.`,
		Example: "  clusterctl node drain gpu-07 --reason 'fan swap'\n  clusterctl node drain 'gpu-[01-08]' 'dgx-*' --evict --dry-run",
		Args:    atLeastOne,
		RunE: func(command *cobra.Command, arguments []string) error {
			if !utf8.ValidString(request.Reason) {
				return errors.New("--reason is not UTF-8 text")
			}
			request.Nodes, request.Hosts = namesAndPatterns(arguments)
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if isDryRun {
					preview, err := cluster.DryRunDrain(command.Context(), request)
					if err != nil {
						return err
					}
					return streams.Print(render.DrainPreview(preview))
				}
				result, err := cluster.DrainNodes(command.Context(), request)
				if err != nil {
					return err
				}
				return streams.Print(render.Drained(result))
			})
		},
	}
	command.Flags().BoolVar(&request.Evict, "evict", false, "also evict their tasks, with the usual grace, even in queues that are not preemptible")
	command.Flags().BoolVar(&isDryRun, "dry-run", false, "say which nodes would be drained and whom that would evict, and change nothing")
	command.Flags().StringVar(&request.Reason, "reason", "", "the `TEXT` that nodes and plan show with the drain")
	return command
}

func newNodeResume(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "resume NAME...",
		Short: "End the drain of nodes, and forget the tasks that have failed on them",
		Long: `End an operator's drain, and forget the failures that keep jobs off a node. A node for which the
configuration sets drain = true stays drained. A NAME may be a pattern, as for drain.
A job that waited for the nodes may evict others to start, and those are listed.`,
		Example: "  clusterctl node resume gpu-07",
		Args:    atLeastOne,
		RunE: func(command *cobra.Command, arguments []string) error {
			names, patterns := namesAndPatterns(arguments)
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				nodes, err := cluster.ResumeNodes(command.Context(), api.ResumeRequest{Nodes: names, Hosts: patterns})
				if err != nil {
					return err
				}
				return streams.Print(render.Resumed(nodes))
			})
		},
	}
}

func newNodeRemove(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME...",
		Short: "Forget nodes that are gone",
		Long: `Forget nodes that are lost, or that have no task and whose agent has stopped. An agent that
comes back registers anew, and is not drained. While the configuration names a node that was
removed, plan lists it as missing.`,
		Example: "  clusterctl node remove gpu-07",
		Args:    atLeastOne,
		RunE: func(command *cobra.Command, arguments []string) error {
			names := nodeNames(arguments)
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if err := cluster.RemoveNodes(command.Context(), api.RemoveRequest{Nodes: names}); err != nil {
					return err
				}
				return streams.Print(render.Removed(names))
			})
		},
	}
}

func newNodeClear(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "clear NAME DEVICE",
		Short: "Forget a GPU's faults, so that it is handed out again",
		Long: `Forget the ECC errors and Xids that are on record for a device. DEVICE is its id, or an index
that only one of the node's GPUs and MIG instances has. The device itself is not reset, and a
new fault excludes it again. An agent that is down learns of the clear when it returns.`,
		Example: "  clusterctl node clear gpu-07 5",
		Args:    cli.Between(2, 2),
		RunE: func(command *cobra.Command, arguments []string) error {
			request := api.ClearRequest{Node: schema.NodeName(arguments[0]), Device: arguments[1]}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				result, err := cluster.ClearDevice(command.Context(), request)
				if err != nil {
					return err
				}
				return streams.Print(render.Cleared(request.Node, result))
			})
		},
	}
}

// namesAndPatterns keeps plain names apart, since the server suggests a node for one that is misspelt.
func namesAndPatterns(arguments []string) (names []schema.NodeName, patterns []schema.HostPattern) {
	for _, argument := range arguments {
		if strings.ContainsAny(argument, "*[") {
			patterns = append(patterns, schema.HostPattern(argument))
		} else {
			names = append(names, schema.NodeName(argument))
		}
	}
	return names, patterns
}

// nodeNames returns each name once, in order.
func nodeNames(arguments []string) []schema.NodeName {
	names := make([]schema.NodeName, len(arguments))
	for index, argument := range arguments {
		names[index] = schema.NodeName(argument)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
