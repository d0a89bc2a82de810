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
	var task int
	command := &cobra.Command{
		Use:   "requeue JOB [--task N]",
		Short: "Stop a job's tasks and have them wait again",
		Long: `Stop a job's running tasks, with their grace, and have them wait for room again. The job keeps its id,
and this counts as no restart. Tasks of an array that have ended stay so. It returns at once.`,
		Example: "  clusterctl requeue train",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			var request api.RequeueRequest
			if command.Flags().Changed("task") {
				request.Task = &task
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				return requeue(command.Context(), cluster, streams, client.JobRef(arguments[0]), request)
			})
		},
	}
	command.Flags().Var(cli.Decimal(&task), "task", "requeue only task `N` of an array")
	return command
}

func requeue(ctx context.Context, cluster connect.Cluster, streams *console.Console, reference client.JobRef, request api.RequeueRequest) error {
	job, err := cluster.Job(ctx, reference)
	if err != nil {
		return err
	}
	if job, err = cluster.Requeue(ctx, job.ID, request); err != nil {
		return err
	}
	if request.Task != nil {
		return streams.Print(fmt.Sprintf("Task %d of job %s was requeued: it stops, and then waits for room again.\n", *request.Task, render.JobLabel(job)))
	}
	return streams.Print(fmt.Sprintf("Job %s was requeued: its tasks stop, and then wait for room again.\n", render.JobLabel(job)))
}
