package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

func newPlan(target *connect.Target, streams *console.Console) *cobra.Command {
	var flags planFlags
	var detailedExitCode bool
	command := &cobra.Command{
		Use:   "plan [DIR]",
		Short: "Show what applying a configuration would change",
		Long: `Compare the *.hcl files of a directory, or one file, with the cluster, argument by argument.
It writes nothing to the cluster.`,
		Example: `  clusterctl plan examples/quickstart
  clusterctl plan --var-file prod.vars.hcl --detailed-exitcode
  clusterctl plan --replace job.train --json`,
		Args: between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			request, err := flags.request(configurationPath(arguments), target)
			if err != nil {
				return err
			}
			var plan api.Plan
			err = target.Use(command.Context(), streams, func(cluster connect.Cluster) (err error) {
				if plan, err = makePlan(command.Context(), cluster, request); err != nil {
					return err
				}
				if flags.json {
					return console.PrintJSON(streams, plan)
				}
				return streams.Print(render.Plan(plan, cluster.Place, streams.Palette(streams.Out)))
			})
			if err == nil && detailedExitCode && len(plan.ResourceChanges) > 0 {
				return exitHasChanges
			}
			return err
		},
	}
	flags.register(command.Flags())
	command.Flags().BoolVar(&detailedExitCode, "detailed-exitcode", false, "exit 2 if there are changes, 0 if there are none, 1 on an error")
	return command
}

// makePlan asks for the status first, so that a silent server or a wrong token shows before
// a large configuration is sent, and without the long timeout of a plan.
func makePlan(ctx context.Context, cluster connect.Cluster, request api.PlanRequest) (api.Plan, error) {
	if _, err := cluster.Status(ctx); err != nil {
		return api.Plan{}, err
	}
	return cluster.Plan(ctx, request)
}
