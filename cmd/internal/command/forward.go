package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/follow"
	"github.com/clusterctl/clusterctl/cmd/internal/forward"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

type forwardCommand struct {
	streams *console.Console
	cluster *client.Client
	query   api.StreamQuery
	// listener is nil until the task listens, unless --local has named its port.
	listener *net.TCPListener
}

func newForward(target *connect.Target, streams *console.Console) *cobra.Command {
	f := forwardCommand{streams: streams}
	var local schema.Port
	task := newTaskFlag(&f.query.Task)
	command := &cobra.Command{
		Use:   "forward JOB PORT",
		Short: "Bring a task's port to this machine",
		Long: `Listen on 127.0.0.1, and pass each connection on to a port that a task listens on. PORT is a
number, or the name of one of the job's ports. It waits until the task listens, prints the
local address, and goes on until the task ends or you press Ctrl-C.`,
		Example: "  clusterctl forward notebook 8888\n  clusterctl forward 42 http --task 1 --local 6006",
		Args:    cli.Between(2, 2),
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if err := f.parsePort(arguments[1]); err != nil {
				return err
			}
			if f.query.Task < 0 || local < 0 || local > schema.MaxPort {
				return fmt.Errorf("--task counts from 0, and --local is from 0 to %d", schema.MaxPort)
			}
			if command.Flags().Changed("local") {
				if f.listener, err = forward.Listen(local); err != nil {
					return fmt.Errorf("%w: give --local another port, or 0 for any free one", err)
				}
				defer func() { _ = f.listener.Close() }()
			}
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			f.cluster = cluster.Client
			job, err := cluster.Job(command.Context(), client.JobRef(arguments[0]))
			if err == nil {
				err = task.resolve(job)
			}
			if err != nil {
				return err
			}
			if !command.Flags().Changed("task") {
				f.query.Task = job.FirstTask()
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if err := f.run(ctx, job); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().Var(cli.Decimal(&local), "local", "listen on port `N`, or on any free one for 0 [the task's port if that is free here]")
	command.Flags().Var(task, "task", "reach task `N`, or a role's, as worker.2 [the first]")
	return command
}

func (f *forwardCommand) parsePort(text string) error {
	number, err := strconv.Atoi(text)
	switch {
	case err == nil && number >= 1 && number <= int(schema.MaxPort):
		f.query.Port = schema.Port(number)
	case err != nil && schema.CheckName(text) == nil:
		f.query.PortName = schema.PortName(text)
	default:
		return fmt.Errorf("PORT is a number from 1 to %d or the name of one of the job's ports, not %q: --local sets the port on this machine", schema.MaxPort, text)
	}
	return nil
}

func (f *forwardCommand) run(ctx context.Context, job api.Job) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	untilEnd, end := context.WithCancelCause(ctx)
	go func() { end(f.awaitEnd(ctx, job)) }()
	forwarder := forward.New(f.cluster, f.streams, job.ID, f.query)
	if err := forwarder.Await(untilEnd); err != nil {
		return cmp.Or(context.Cause(untilEnd), err)
	}
	if err := f.listen(ctx, job.ID); err != nil {
		return err
	}
	context.AfterFunc(untilEnd, func() {
		_ = f.listener.Close()
		if !errors.As(context.Cause(untilEnd), new(taskEnd)) { // Otherwise the task's last bytes may be on their way.
			cancel()
		}
	})
	forwarder.Serve(ctx, f.listener)
	if ended, ok := errors.AsType[taskEnd](context.Cause(untilEnd)); ok && ended.hasSucceeded {
		f.streams.Notef("%s", ended.words)
		return nil
	}
	return context.Cause(untilEnd)
}

// listen comes after the task's own, or it could take the port from a task on this very machine.
func (f *forwardCommand) listen(ctx context.Context, id schema.JobID) error {
	job, err := f.cluster.Job(ctx, client.ByID(id))
	if err != nil {
		return err
	}
	task := f.taskIn(job)
	port := cmp.Or(f.query.Port, task.Ports[f.query.PortName])
	if f.listener == nil {
		f.listener, err = forward.Listen(port)
	}
	if err != nil {
		f.listener, err = forward.Listen(0)
	}
	if err != nil {
		return err
	}
	f.streams.Notef("Forwarding to port %d of job %s on %s, until Ctrl-C. Connect to:", port, render.JobLabel(job), task.Node)
	return f.streams.Print(f.listener.Addr().String() + "\n")
}

// taskEnd says that the task will not run again.
type taskEnd struct {
	words        string
	hasSucceeded bool
}

func (e taskEnd) Error() string { return e.words }

// awaitEnd returns a taskEnd, or why it has lost track of the job.
func (f *forwardCommand) awaitEnd(ctx context.Context, job api.Job) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	tell := tellSetbacks(f.streams)
	_, err := follow.New(f.cluster, f.streams).Wait(ctx, job, func(job api.Job) {
		tell(job)
		switch state := f.taskIn(job).State; {
		case job.State.Finished():
			end(taskEnd{render.Outcome(job), job.State == schema.JobSucceeded})
		case state != schema.TaskPending && !state.HoldsRoom():
			end(taskEnd{fmt.Sprintf("Task %d of job %s has ended: %s", f.query.Task, render.JobLabel(job), state), state == schema.TaskSucceeded})
		}
	})
	return cmp.Or(context.Cause(ctx), err)
}

func (f *forwardCommand) taskIn(job api.Job) api.Task {
	for _, task := range job.Tasks {
		if task.Index == f.query.Task {
			return task
		}
	}
	return api.Task{State: schema.TaskPending}
}
