package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/attach"
	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/follow"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newRun(target *connect.Target, streams *console.Console) *cobra.Command {
	job := newJobFlags()
	var mode attach.Mode
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command on the cluster and stream its output",
		Long: `Submit a command as a job, stream its output, and exit with its code. Where there are several
tasks, each line starts with its task's index, and the code is that of the first to fail.
Ctrl-C cancels the job and waits for it; a second leaves at once. Closing the terminal cancels
it too. If a task is evicted, it says so and follows the next attempt.

The command runs without a shell. $(NAME) in it stands for a variable that clusterctl sets.
With -i the first task reads your standard input, and with -it it gets a terminal. Such a job
fails if it is evicted, since its input cannot be repeated.

` + surroundingsHelp,
		Example: `  clusterctl run -- hostname
  clusterctl run -it --gpu 1 -- bash
  clusterctl run --queue nlp --gpu 2 --memory 64GiB -- python train.py
  clusterctl run --image nvcr.io/nvidia/pytorch:25.01-py3 --gpu 8 -- python train.py
  clusterctl run --port http -- python3 -m http.server '$(CLUSTERCTL_PORT_HTTP)'`,
		Args: commandOrImage,
		RunE: func(command *cobra.Command, arguments []string) error {
			if command.Flags().Changed("gang") && command.ArgsLenAtDash() < 0 && len(arguments) > 0 && (arguments[0] == "true" || arguments[0] == "false") {
				return cli.UsageError(command, fmt.Sprintf("write --gang=%s, or put -- before a command of that name", arguments[0]))
			}
			if err := mode.Check(streams); err != nil {
				return err
			}
			job.askForInput(mode)
			submission, err := job.submission(arguments)
			if err != nil {
				return err
			}
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			request, err := job.surroundings.request(streams, submission)
			if err != nil {
				return err
			}
			return runJob(command.Context(), cluster, streams, mode, request)
		},
	}
	command.Flags().SortFlags = false
	command.Flags().SetInterspersed(false)
	addModeFlags(command.Flags(), &mode)
	job.addTo(command.Flags())
	return command
}

func runJob(ctx context.Context, cluster connect.Cluster, streams *console.Console, mode attach.Mode, request api.SubmitRequest) error {
	// A closed pipe becomes an error, so that `run ... | head` leaves no job behind.
	signal.Ignore(syscall.SIGPIPE)
	ctx, interrupted, release := watchInterrupts(ctx)
	defer release()
	jobs, err := submitJobs(ctx, cluster, request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	follower, id := follow.New(cluster.Client, streams), jobs[0].ID
	follower.NeedsAll = true
	go cancelWhen(ctx, interrupted, follower, mode.Notes(streams), id)
	job, err := followRun(ctx, cluster, follower, streams, mode, jobs[0])
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w: `clusterctl jobs %s` shows whether it has stopped", context.Cause(ctx), id)
	case errors.Is(err, follow.ErrCannotWrite):
		return errors.Join(fmt.Errorf("cancelling job %s: %w", id, err), follower.Cancel(ctx, id))
	case err != nil && !errors.Is(err, follow.ErrIncomplete):
		return err
	case job.State == schema.JobSucceeded && err != nil && !streams.OutIsTerminal(): // A program would take the part for the whole.
		return fmt.Errorf("job %s has succeeded, but %w: with -i the task waits for its reader, and --output keeps all in a file", id, err)
	case job.State == schema.JobSucceeded:
		return nil
	default:
		return reportFailure(streams, job)
	}
}

// watchInterrupts closes interrupted at the first SIGINT, SIGTERM or SIGHUP. It ends the context at
// the second that is no SIGHUP: one closing terminal can send several, or one along with SIGTERM,
// and leaving then would lose the cancel.
func watchInterrupts(parent context.Context) (_ context.Context, interrupted <-chan struct{}, release func()) {
	ctx, leave := context.WithCancelCause(parent)
	stops, hangups, first := make(chan os.Signal, 2), make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // Asking for it would undo nohup.
		signal.Notify(hangups, syscall.SIGHUP)
	}
	interrupt := sync.OnceFunc(func() { close(first) })
	go func() {
		for count := 0; count < 2; {
			select {
			case <-stops:
				count++
			case <-hangups:
			case <-ctx.Done():
				return
			}
			interrupt()
		}
		leave(errors.New("left without waiting for the job"))
	}()
	return ctx, first, func() {
		signal.Stop(stops)
		signal.Stop(hangups)
		leave(nil)
	}
}

func cancelWhen(ctx context.Context, interrupted <-chan struct{}, follower *follow.Follower, streams *console.Console, id schema.JobID) {
	defer console.ExitOnPanic()
	select {
	case <-interrupted:
	case <-ctx.Done():
		return
	}
	streams.Notef("Cancelling job %s. Press Ctrl-C again to leave without waiting.", id)
	if err := follower.Cancel(ctx, id); err != nil && ctx.Err() == nil {
		streams.Fail(fmt.Errorf("cannot cancel job %s: %w", id, err))
	}
}

// reportFailure says why a job did not succeed, and returns an exit code that is never 0.
func reportFailure(streams *console.Console, job api.Job) exitCode {
	streams.Notef("%s", render.Outcome(job))
	failed := slices.DeleteFunc(slices.Clone(job.Tasks), func(task api.Task) bool { return task.State == schema.TaskSucceeded })
	if len(failed) == 0 {
		return exitFailure
	}
	first := slices.MinFunc(failed, func(a, b api.Task) int {
		return cmp.Or(cmp.Compare(blame(b), blame(a)), a.EndedAt.Compare(b.EndedAt))
	})
	if !strings.Contains(job.Message, first.Message) {
		streams.Notef("Task %d on %s: %s", first.Index, first.Node, first.Message)
	}
	if first.ExitCode == nil || *first.ExitCode < 1 || *first.ExitCode > 255 {
		return exitFailure
	}
	return exitCode(*first.ExitCode)
}

// blame is higher for a task that ended the job than for one that was stopped because of it.
func blame(task api.Task) int {
	if task.State == schema.TaskFailed || task.State == schema.TaskTimedOut {
		return 1
	}
	return 0
}
