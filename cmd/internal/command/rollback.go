package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newRollback(target *connect.Target, streams *console.Console) *cobra.Command {
	flow := applyFlow{target: target, streams: streams}
	command := &cobra.Command{
		Use:   "rollback VERSION",
		Short: "Apply an earlier version again",
		Long: `Plan the configuration of a version that history lists, and apply it as a new version, with
the approval and the guards of apply. Your files stay as they are, so the next apply of them undoes it.`,
		Example: "  clusterctl rollback 41\n  clusterctl rollback 41 --auto-approve --max-evictions 2 --wait",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			version, err := strconv.ParseInt(arguments[0], 10, 64)
			if err != nil || version < 1 {
				return cli.UsageError(command, fmt.Sprintf("%q is not a version: `clusterctl history` lists them, from 1", arguments[0]))
			}
			if err := flow.checkFlags(); err != nil {
				return err
			}
			if slices.Contains(flow.guards.failOn, checksFinding) {
				return cli.UsageError(command, "--fail-on checks has no effect on a rollback: a version holds no check blocks")
			}
			flow.message = cmp.Or(flow.message, fmt.Sprintf("Roll back to version %d", version))
			return flow.run(command.Context(), func(cluster connect.Cluster) (proposal, error) {
				return proposeVersion(command.Context(), target, cluster, schema.Version(version))
			})
		},
	}
	flow.register(command.Flags())
	return command
}

// proposeVersion keeps the version's commit, since that is still where the configuration came from.
func proposeVersion(ctx context.Context, target *connect.Target, cluster connect.Cluster, version schema.Version) (proposed proposal, err error) {
	history, err := cluster.History(ctx)
	if err != nil {
		return proposed, err
	}
	for _, applied := range history {
		if applied.Version == version {
			proposed.commit = applied.Commit
		}
	}
	if proposed.request.Spec, err = cluster.Spec(ctx, version); err != nil {
		return proposed, err
	}
	if err := checkRemote(proposed.request.Spec, target); err != nil {
		return proposed, err
	}
	proposed.plan, err = planVersion(ctx, cluster, proposed.request)
	return proposed, err
}

// planVersion brings back a version's prevent_destroy, except on a job that it replaces. That would
// refuse the rollback even after the protection was lifted, and there is no file to edit.
func planVersion(ctx context.Context, cluster connect.Cluster, request api.PlanRequest) (api.Plan, error) {
	protected := request.Spec.PreventDestroy
	request.Spec.PreventDestroy = nil
	plan, err := cluster.Plan(ctx, request)
	if err != nil || len(protected) == 0 {
		return plan, err
	}
	for _, resource := range plan.ResourceChanges {
		if slices.Contains(resource.Change.Actions, api.Delete) && resource.Type == schema.JobBlock {
			delete(protected, schema.Address{Type: resource.Type, Name: resource.Name})
		}
	}
	request.Spec.PreventDestroy = protected
	return cluster.Plan(ctx, request)
}
