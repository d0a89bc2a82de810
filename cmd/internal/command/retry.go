package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func newRetry(target *connect.Target, streams *console.Console) *cobra.Command {
	var request api.RetryRequest
	command := &cobra.Command{
		Use:   "retry JOB",
		Short: "Submit a finished job again and print the new id",
		Long: `Submit a job that has ended again, with the arguments, script and environment that it had,
and print the id of the new job. With --failed, each task of an array keeps its index.`,
		Example: "  clusterctl retry 42\n" + `  clusterctl wait "$(clusterctl retry sweep --failed)"`,
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				return retryJob(command.Context(), cluster, streams, client.JobRef(arguments[0]), request)
			})
		},
	}
	command.Flags().BoolVar(&request.OnlyFailed, "failed", false, "run only the tasks that did not succeed")
	return command
}

func retryJob(ctx context.Context, cluster connect.Cluster, streams *console.Console, reference client.JobRef, request api.RetryRequest) error {
	job, err := cluster.Job(ctx, reference)
	if err != nil {
		return err
	}
	if job, err = cluster.Retry(ctx, job.ID, request); err != nil {
		return err
	}
	if job.Reason == schema.ReasonNeverFits {
		warnNeverFits(streams, job)
	}
	warnOfDisabledUser(streams, []api.Job{job})
	warnOfOrder(streams, []api.Job{job})
	return streams.Print(job.ID.String() + "\n")
}
