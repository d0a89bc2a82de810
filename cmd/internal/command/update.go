package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

type updateCommand struct {
	streams          *console.Console
	update           api.JobUpdate
	isDryRun, asJSON bool
}

func newUpdate(target *connect.Target, streams *console.Console) *cobra.Command {
	u := updateCommand{streams: streams}
	var priority int
	var queue schema.QueueName
	var isPaused bool
	command := &cobra.Command{
		Use:   "update JOB",
		Short: "Change a job's time limit, priority or queue, or pause it",
		Long: `Change a submitted job, whether it waits or runs. The rules of a submit apply, and no task is restarted.
A time limit counts from the start of each task. A paused job starts no task, and those that run go on.

--dry-run changes nothing. It says what would start or be evicted.`,
		Example: "  clusterctl update train --time-limit 3d\n  clusterctl update 42 --queue nlp --priority 5 --dry-run\n  clusterctl update sweep --paused\n  clusterctl update sweep --paused=false",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			u.update.Priority = ifGiven(command, "priority", priority)
			u.update.Queue = ifGiven(command, "queue", queue)
			u.update.Paused = ifGiven(command, "paused", isPaused)
			if u.update == (api.JobUpdate{}) {
				return cli.UsageError(command, "say what to change: --time-limit, --priority, --queue or --paused")
			}
			if u.asJSON && !u.isDryRun {
				return errors.New("--json needs --dry-run: `clusterctl jobs --json JOB` prints the job")
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				return u.run(command.Context(), cluster, client.JobRef(arguments[0]))
			})
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Func("time-limit", "the `DURATION` that each task may run in all", setDuration(&u.update.TimeLimit))
	flags.Var(cli.Decimal(&priority), "priority", "a higher `NUMBER` goes first in its queue")
	flags.Func("queue", "the `QUEUE` to move it to", cli.SetName(&queue))
	flags.BoolVar(&isPaused, "paused", false, "start no task of it, until --paused=false")
	flags.BoolVar(&u.isDryRun, "dry-run", false, "say what would happen, and change nothing")
	flags.BoolVar(&u.asJSON, "json", false, "print the dry run as JSON")
	return command
}

// ifGiven returns nil for a flag that was left out.
func ifGiven[Value any](command *cobra.Command, flag string, value Value) *Value {
	if command.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func (u *updateCommand) run(ctx context.Context, cluster connect.Cluster, reference client.JobRef) error {
	job, err := cluster.Job(ctx, reference)
	if err != nil {
		return err
	}
	if u.isDryRun {
		return u.preview(ctx, cluster, job)
	}
	if job, err = cluster.Update(ctx, job.ID, api.UpdateRequest{Update: u.update}); err != nil {
		return err
	}
	if job.Paused && job.State == schema.JobRunning {
		defer u.streams.Notef("Its running tasks go on. `clusterctl requeue %s` stops them until it is unpaused.", job.ID)
	}
	return u.streams.Print(render.Updated(job))
}

func (u *updateCommand) preview(ctx context.Context, cluster connect.Cluster, job api.Job) error {
	preview, err := cluster.DryRunUpdate(ctx, job.ID, u.update)
	switch {
	case err != nil:
		return err
	case u.asJSON:
		return console.PrintJSON(u.streams, preview)
	default:
		defer u.streams.Notef("This was a dry run: nothing was changed.")
		return u.streams.Print(render.UpdatePreview(job, preview))
	}
}
