package command

import (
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

func newUsage(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON, asCSV bool
	var query api.UsageQuery
	var by []string
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show CPU, memory and GPU hours, and those lost to evictions",
		Long: `Sum what tasks were allocated, times how long they ran. Running tasks count up to now, and
finished jobs count after their own records have expired. LOST is the part that went to
attempts which an eviction ended.

TIME is a duration before now (7d), a local date or time (2026-01-31, "2026-01-31 09:00"), or a
time with its zone (2026-01-31T09:00:00Z). A date means its start.`,
		Example: `  clusterctl usage --since 7d --by queue,user
  clusterctl usage --since 2026-01-01 --until 2026-02-01 --by user --csv
  clusterctl usage --user ann --by job`,
		Args: cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := checkUsageFlags(command, by); err != nil {
				return cli.UsageError(command, err.Error())
			}
			for _, key := range by {
				query.By = append(query.By, api.UsageKey(strings.TrimSpace(key)))
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				usage, err := cluster.Usage(command.Context(), query)
				if err == nil && usage.Expired && (!query.Since.IsZero() || !query.Until.IsZero()) {
					streams.Warnf("Some of that time has passed keep_usage, and is left out.")
				}
				switch {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, usage)
				case asCSV:
					return streams.Print(render.UsageCSV(usage))
				default:
					defer streams.Notef("%s", render.UsageFooter(usage))
					return streams.Print(render.Usage(usage))
				}
			})
		},
	}
	flags, now := command.Flags(), time.Now()
	flags.SortFlags = false
	flags.Func("since", "count from this `TIME` [the first job that is kept]", timeFlag(&query.Since, now))
	flags.Func("until", "count up to this `TIME` [now]", timeFlag(&query.Until, now))
	flags.StringSliceVar(&by, "by", []string{string(api.ByQueue)}, "sum by these `KEYS`: queue, user, pool, gpu_type, job")
	flags.StringVar((*string)(&query.Queue), "queue", "", "count only this `QUEUE` and those below it")
	flags.StringVar((*string)(&query.User), "user", "", "count only this `USER`'s jobs")
	flags.StringVar(&query.Job, "job", "", "count only the `JOB` with this id, or all with this name")
	flags.BoolVar(&asJSON, "json", false, "print JSON, in seconds")
	flags.BoolVar(&asCSV, "csv", false, "print CSV, in hours")
	cli.NotBoth(command, "json", "csv")
	return command
}

// checkUsageFlags refuses an empty filter, as from an unset variable, which would bill everyone's jobs to one.
func checkUsageFlags(command *cobra.Command, by []string) error {
	for _, name := range []string{"queue", "user", "job"} {
		if flag := command.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if len(by) == 0 {
		return errors.New("--by is empty")
	}
	return nil
}

func timeFlag(into *time.Time, now time.Time) func(string) error {
	return func(text string) error {
		if ago, err := schema.ParseDuration(text); err == nil {
			*into = now.Add(-time.Duration(ago))
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
			if at, err := time.ParseInLocation(layout, strings.TrimSpace(text), time.Local); err == nil {
				*into = at
				return nil
			}
		}
		return errors.New("write a duration such as 7d or 12h, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z")
	}
}
