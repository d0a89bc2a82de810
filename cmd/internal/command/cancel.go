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
	"github.com/clusterctl/clusterctl/schema"
)

func newCancel(target *connect.Target, streams *console.Console) *cobra.Command {
	var request api.CancelRequest
	var tasks schema.IndexSet
	command := &cobra.Command{
		Use:   "cancel [JOB...]",
		Short: "Stop jobs",
		Long: `Cancel jobs, each named by its id or by a name that is unambiguous. Their tasks get SIGTERM,
and SIGKILL after the grace. It returns at once: wait tells when they are gone.
If any JOB is unknown, none is cancelled.

Filters choose the jobs instead, as in jobs, and leave declared ones alone. If they match other
users' jobs that you may cancel, nothing is cancelled without --user or --all-users.`,
		Example: "  clusterctl cancel 42 train\n  clusterctl cancel sweep --task 7\n  clusterctl cancel --mine --state pending",
		Args: func(command *cobra.Command, arguments []string) error {
			if len(tasks) > 0 && len(arguments) != 1 {
				return cli.UsageError(command, "--task needs one JOB")
			}
			return checkCancelChoice(command, arguments, request)
		},
		RunE: func(command *cobra.Command, arguments []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if len(tasks) > 0 {
					return cancelTasks(command.Context(), cluster, streams, arguments[0], tasks)
				}
				if len(arguments) == 0 {
					return cancelMatching(command.Context(), cluster, streams, request)
				}
				return cancelJobs(command.Context(), cluster, streams, arguments)
			})
		},
	}
	command.Flags().Func("task", "cancel only the tasks of an array with these `INDEXES`, such as 7 or 10-19", addIndexes(&tasks))
	addFilterFlags(command, &request.Filter)
	command.Flags().BoolVar(&request.AllUsers, "all-users", false, "let a filter cancel other users' jobs too")
	return command
}

func cancelJobs(ctx context.Context, cluster connect.Cluster, streams *console.Console, references []string) error {
	jobs, err := findJobs(ctx, cluster, references)
	if err != nil {
		return err
	}
	for _, before := range jobs {
		job, err := cluster.Cancel(ctx, before.ID)
		if err != nil {
			return err
		}
		result := "is stopping"
		switch {
		case job.State == schema.JobCancelled && !before.State.Finished():
			result = "was cancelled"
		case job.State.Finished():
			result = fmt.Sprintf("had already ended (%s)", job.State)
		}
		if err := streams.Print(fmt.Sprintf("Job %s %s.\n", render.JobLabel(job), result)); err != nil {
			return err
		}
		if before.Declared && !before.State.Finished() {
			streams.Notef("It is declared, and stays cancelled until a change replaces it, or until `clusterctl apply --replace job.%s`.", job.Name)
		}
	}
	return nil
}
