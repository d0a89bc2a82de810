package command

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/attach"
	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func newExec(target *connect.Target, streams *console.Console) *cobra.Command {
	mode := attach.Mode{Signals: true}
	remote := client.Command{Env: schema.Environment{}}
	task := newTaskFlag(&remote.Task)
	command := &cobra.Command{
		Use:   "exec [-it] JOB [--task N] -- COMMAND...",
		Short: "Run a command inside a running task",
		Long: `Run a command in a task's cgroup, as its user, with its environment and in its directory, and
exit with the command's code. It waits for a task that has not started.

The command ends with the task. It outlives a failover or a restart of its agent, and loses no
input or output. Ctrl-C is passed on; a second within a second hangs the command up, as closing
the terminal does.

In a task with an image, the command runs in that task's container. With --image, it gets one of its own.`,
		Example: `  clusterctl exec train -- nvidia-smi
  clusterctl exec -it train --task 1 -- bash
  clusterctl exec train -- tar c checkpoints | tar x`,
		RunE: func(command *cobra.Command, arguments []string) error {
			if command.ArgsLenAtDash() != 1 || len(arguments) < 2 {
				return cli.UsageError(command, "name one job, then --, then the command")
			}
			if remote.Task < 0 {
				return errors.New("--task counts from 0")
			}
			if err := mode.Check(streams); err != nil {
				return err
			}
			remote.Arguments = arguments[1:]
			addTerminalType(mode, remote.Env)
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			job, err := cluster.Job(command.Context(), client.JobRef(arguments[0]))
			if err == nil {
				err = task.resolve(job)
			}
			if err != nil {
				return err
			}
			if !command.Flags().Changed("task") {
				remote.Task = job.FirstTask()
			}
			signal.Ignore(syscall.SIGPIPE) // A closed pipe becomes an error, which hangs the command up.
			exit, wasReached, err := mode.Run(command.Context(), streams, func(ctx context.Context, stdio client.Stdio) (session.Exit, error) {
				remote.Stdio = stdio
				return cluster.Exec(ctx, client.ByID(job.ID), remote)
			})
			if errors.Is(err, attach.ErrLeft) && !wasReached {
				return errors.New("left before the command had started")
			}
			if exit.Message != "" {
				streams.Fail(errors.New(exit.Message))
			}
			if exit.Code != 0 {
				return exitCode(exit.Code)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	addModeFlags(flags, &mode)
	flags.Var(task, "task", "run in task `N`, or a role's, as worker.2 [the first]")
	flags.Func("env", "set `NAME[=VALUE]`; a NAME alone passes on your own value (repeatable)", (&surroundingFlags{env: remote.Env}).addEnv)
	flags.StringVar(&remote.Workdir, "workdir", "", "the `DIRECTORY` on the node to run in [the task's]")
	addImageFlags(flags, &remote.Image, &remote.Mounts)
	return command
}

func addModeFlags(flags *pflag.FlagSet, mode *attach.Mode) {
	flags.BoolVarP(&mode.Input, "interactive", "i", false, "pass on standard input")
	flags.BoolVarP(&mode.Terminal, "tty", "t", false, "give the command a terminal")
}

// addTerminalType tells a command with a terminal what kind this one is, unless the user has.
func addTerminalType(mode attach.Mode, env schema.Environment) {
	for _, name := range []string{"TERM", "COLORTERM"} {
		if _, isSet := env[name]; mode.Terminal && !isSet && os.Getenv(name) != "" {
			env[name] = os.Getenv(name)
		}
	}
}
