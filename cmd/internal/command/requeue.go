package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

func newRequeue(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "requeue JOB",
		Short: "Stop a job's tasks and have them wait again",
		Long: `Stop a job's running tasks, with their grace, and have them wait for room again. The job keeps its id,
and this counts as no restart. Tasks of an array that have ended stay so. It returns at once.`,
		Example: "  clusterctl requeue train",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				return requeue(command.Context(), cluster, streams, client.JobRef(arguments[0]))
			})
		},
	}
}

func requeue(ctx context.Context, cluster connect.Cluster, streams *console.Console, reference client.JobRef) error {
	job, err := cluster.Job(ctx, reference)
	if err != nil {
		return err
	}
	if job, err = cluster.Requeue(ctx, job.ID, api.RequeueRequest{}); err != nil {
		return err
	}
	return streams.Print(fmt.Sprintf("Job %s was requeued: its tasks stop, and then wait for room again.\n", render.JobLabel(job)))
}
