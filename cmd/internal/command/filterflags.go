package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// addFilterFlags adds the flags by which jobs and cancel choose jobs.
func addFilterFlags(command *cobra.Command, filter *api.JobFilter) {
	flags := command.Flags()
	flags.BoolVar(&filter.Mine, "mine", false, "only your own jobs")
	flags.Func("user", "only this `USER`'s jobs", setOnce(&filter.User))
	flags.Func("queue", "only jobs in this `QUEUE` and those below it", setOnce(&filter.Queue))
	flags.Func("node", "only jobs with a task on this `NODE`", setOnce(&filter.Node))
	flags.Func("state", "only jobs in these `STATES`, such as pending,running", func(list string) error {
		for state := range strings.SplitSeq(list, ",") {
			filter.States = append(filter.States, schema.JobState(strings.ToLower(strings.TrimSpace(state))))
		}
		return api.JobFilter{States: filter.States}.Check()
	})
	flags.Func("since", "only jobs submitted since this `TIME`, such as 2h or 2026-01-31", timeFlag(&filter.Since, time.Now()))
	cli.NotBoth(command, "mine", "user")
}

// setOnce refuses an empty value, as from an unset variable, which would choose every job.
func setOnce[Name ~string](target *Name) func(string) error {
	return func(text string) error {
		switch {
		case text == "":
			return errors.New("it is empty")
		case *target != "":
			return errors.New("give it only once")
		}
		*target = Name(text)
		return nil
	}
}

// checkCancelChoice sees that cancel has either jobs or a filter.
func checkCancelChoice(command *cobra.Command, arguments []string, request api.CancelRequest) error {
	switch {
	case request.Filter.IsZero() && request.AllUsers:
		return cli.UsageError(command, "--all-users needs a filter, such as --queue")
	case request.Filter.IsZero():
		return atLeastOne(command, arguments)
	case len(arguments) > 0 || command.Flags().Changed("task"):
		return cli.UsageError(command, "a filter goes with neither a JOB nor --task")
	}
	return nil
}

func cancelMatching(ctx context.Context, cluster connect.Cluster, streams *console.Console, request api.CancelRequest) error {
	result, err := cluster.CancelMatching(ctx, request)
	if err != nil {
		return err
	}
	if result.Repeated {
		return streams.Print("The jobs were cancelled, but the answer that counted them was lost.\n")
	}
	if result.Forbidden > 0 {
		defer streams.Notef("Left alone: %s that you may not cancel.", render.Count(result.Forbidden, "job"))
	}
	if result.Declared > 0 {
		defer streams.Notef("Left alone: %s. Cancel such a job by its name.", render.Count(result.Declared, "declared job"))
	}
	if len(result.Cancelled) == 0 {
		return streams.Print("No job was cancelled.\n")
	}
	return streams.Print(fmt.Sprintf("Cancelled %s: %s.\n", render.Count(len(result.Cancelled), "job"), render.JobIDs(result.Cancelled)))
}
