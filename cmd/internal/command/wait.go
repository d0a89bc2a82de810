package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/follow"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/schema"
)

func newWait(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "wait JOB...",
		Short:   "Wait for jobs to end",
		Long:    "Wait until every one of the jobs has ended, and print how. It exits 0 if all succeeded, and else 1.",
		Example: `  clusterctl wait "$(clusterctl submit -- ./train.sh)"` + "\n  clusterctl wait 42 train",
		Args:    atLeastOne,
		RunE: func(command *cobra.Command, arguments []string) error {
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			return waitForJobs(command.Context(), cluster, streams, arguments)
		},
	}
}

func waitForJobs(ctx context.Context, cluster connect.Cluster, streams *console.Console, references []string) error {
	jobs, err := findJobs(ctx, cluster, references)
	if err != nil {
		return err
	}
	follower, failures := follow.New(cluster.Client, streams), 0
	for _, job := range jobs {
		if job, err = follower.Wait(ctx, job, tellSetbacks(streams)); err != nil {
			return err
		}
		if job.State != schema.JobSucceeded {
			failures++
		}
		if err := streams.Print(render.Outcome(job) + "\n"); err != nil {
			return err
		}
	}
	if failures > 0 {
		return fmt.Errorf("%d of %s did not succeed", failures, render.Count(len(jobs), "job"))
	}
	return nil
}
