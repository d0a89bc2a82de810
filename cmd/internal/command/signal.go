package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func newSignal(target *connect.Target, streams *console.Console) *cobra.Command {
	var request api.SignalRequest
	var index int
	task := newTaskFlag(&index)
	command := &cobra.Command{
		Use:   "signal JOB SIGNAL",
		Short: "Send a signal to a job's running tasks",
		Long: `Send a signal, by its name or its number on Linux, to each running task of a job. It goes to the
programs that catch it, and skips the shells, launchers and pipes around them that do not.
If nothing catches it, it goes to the task's programs, and most signals then end them.`,
		Example: `  clusterctl signal train USR1
  clusterctl signal 42 QUIT --task 3`,
		Args: cli.Between(2, 2),
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if request.Signal, err = schema.ParseSignal(arguments[1]); err != nil {
				return err
			}
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			if command.Flags().Changed("task") {
				request.Task = &index
			}
			if task.name != "" {
				job, err := cluster.Job(command.Context(), client.JobRef(arguments[0]))
				if err == nil {
					err = task.resolve(job)
				}
				if err != nil {
					return err
				}
			}
			job, err := cluster.Signal(command.Context(), client.JobRef(arguments[0]), request)
			if err != nil {
				return err
			}
			whom := "job " + render.JobLabel(job)
			if request.Task != nil {
				whom = fmt.Sprintf("task %d of %s", *request.Task, whom)
			}
			return streams.Print(fmt.Sprintf("Sent SIG%s to %s.\n", request.Signal, whom))
		},
	}
	command.Flags().Var(task, "task", "only the task with index `N`, or a role's, as worker.2 [all that run]")
	command.Flags().BoolVar(&request.OnlyExec, "only-exec", false, "signal the commands that exec has started, and not the task's own")
	return command
}

// registerCheckpoints adds the flags with which a job saves its work and goes on.
func (j *jobFlags) registerCheckpoints() {
	j.flags.StringVar((*string)(&j.spec.StopSignal), "stop-signal", "", "the `SIGNAL` that asks a task to stop [TERM]")
	j.flags.StringVar((*string)(&j.spec.Warn), "warn", "", "a signal before the time limit and with an eviction, as `SIGNAL@DURATION`, such as USR1@120s")
	j.flags.StringVar((*string)(&j.spec.OnTimeLimit), "on-time-limit", "", "the `ACTION` when a task has run for its time limit: fail or requeue [fail]")
}
