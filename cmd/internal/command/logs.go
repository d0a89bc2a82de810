package command

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/follow"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

type logsCommand struct {
	taskFlag      *taskFlag
	streams       *console.Console
	follow        bool
	task, attempt int
	oneTask       bool
	options       follow.Options
}

func newLogs(target *connect.Target, streams *console.Console) *cobra.Command {
	logs := logsCommand{streams: streams}
	logs.taskFlag = newTaskFlag(&logs.task)
	command := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print a job's output",
		Long: `Print what a job's tasks have written, with standard output and standard error kept apart.
Where there are several tasks, each line starts with its task's index.`,
		Example: "  clusterctl logs 42\n  clusterctl logs -f --tail 20 train --task 1\n  clusterctl logs web --attempt 2",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			logs.oneTask = command.Flags().Changed("task")
			if logs.task < 0 || logs.attempt < 1 && command.Flags().Changed("attempt") {
				return errors.New("--task counts from 0, and --attempt from 1")
			}
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			return logs.run(command.Context(), cluster, client.JobRef(arguments[0]))
		},
	}
	command.Flags().BoolVarP(&logs.follow, "follow", "f", false, "keep printing, through restarts, until the end")
	command.Flags().Var(logs.taskFlag, "task", "print only the task with index `N`, or a role's, as worker.2 [all]")
	command.Flags().Var(cli.Decimal(&logs.attempt), "attempt", "print only attempt `N` of a task, counted from 1 [the newest]")
	command.Flags().Func("tail", "start at the last `N` lines of each task [the beginning]", func(text string) error {
		lines, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("write a number of lines, from 0 up")
		}
		logs.options.Tail = new(int(lines))
		return nil
	})
	command.Flags().BoolVarP(&logs.options.Timestamps, "timestamps", "t", false, "start each line with the time at which it was written")
	return command
}

func (l *logsCommand) run(ctx context.Context, cluster connect.Cluster, reference client.JobRef) error {
	job, err := cluster.Job(ctx, reference)
	if err == nil {
		err = l.taskFlag.resolve(job)
	}
	if err != nil {
		return err
	}
	if !l.oneTask {
		l.task = job.FirstTask()
	}
	if !job.HasTask(l.task) && len(job.Indexes) > 0 {
		return fmt.Errorf("job %s has no task %d: its indexes are %.200s", job.ID, l.task, job.Indexes)
	}
	if !job.HasTask(l.task) {
		return fmt.Errorf("job %s has no task %d: it has %s, counted from 0", job.ID, l.task, render.Count(job.Replicas, "task"))
	}
	if l.attempt != 0 && !l.oneTask && job.Replicas > 1 {
		return fmt.Errorf("job %s has %d tasks, so --attempt needs --task", job.ID, job.Replicas)
	}
	follower, oneTask := follow.New(cluster.Client, l.streams), l.oneTask || l.attempt != 0
	follower.Options = l.options
	switch {
	case l.attempt != 0:
	case l.follow:
		l.mentionEarlierAttempts(job)
	default:
		defer l.mentionEarlierAttempts(job) // Last, where long output does not scroll it away.
	}
	switch {
	case l.follow && oneTask:
		return follower.StreamTask(ctx, job, l.task, l.attempt, tellSetbacks(l.streams))
	case l.follow:
		_, err = follower.Stream(ctx, job, tellSetbacks(l.streams))
		return err
	case oneTask:
		return follower.PrintTask(ctx, job, l.task, l.attempt)
	default:
		return follower.Print(ctx, job)
	}
}

func (l *logsCommand) mentionEarlierAttempts(job api.Job) {
	var repeated []api.Task
	for _, task := range job.Tasks {
		if task.Attempt > 1 && (!l.oneTask || task.Index == l.task) {
			repeated = append(repeated, task)
		}
	}
	if len(repeated) == 0 {
		return
	}
	first := repeated[0]
	news, flags := fmt.Sprintf("This is attempt %d.", first.Attempt), ""
	if job.Replicas > 1 {
		flags = fmt.Sprintf(" --task %d", first.Index)
	}
	if job.Replicas > 1 && !l.oneTask {
		news = fmt.Sprintf("Earlier attempts of %s are left out.", render.Count(len(repeated), "task"))
	}
	l.streams.Notef("%s `clusterctl logs %s%s --attempt %d` prints the one before.", news, job.ID, flags, first.Attempt-1)
}
