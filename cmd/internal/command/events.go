package command

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// newestEvents is how many are listed without --since.
const newestEvents = 100

func newEvents(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON, follow bool
	var query api.EventQuery
	command := &cobra.Command{
		Use:   "events",
		Short: "Show who did what, and how jobs ended",
		Long: `List the newest 100 events, or all since a time, oldest first: applies, cancels, drains and other
acts, and each job's end, evictions and faults. A user sees what concerns them. Filters add up.
-f prints new events as they happen, after those that --since asks for.`,
		Example: "  clusterctl events --job 42\n  clusterctl events --user ann --since 30d\n  clusterctl events -f --mine",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if !follow {
				return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
					return listEvents(command.Context(), cluster, streams, query, asJSON)
				})
			}
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			return followEvents(command.Context(), cluster, streams, query, asJSON)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print a JSON list, or with -f an object on each line")
	flags.BoolVarP(&follow, "follow", "f", false, "go on printing new events")
	flags.BoolVar(&query.Mine, "mine", false, "only what you did, or what concerns you")
	flags.Func("user", "only what this `USER` did, or what concerns them", setOnce(&query.User))
	flags.Func("job", "only those of the `JOB` with this id, or of all with this name", setOnce(&query.Job))
	flags.Func("node", "only those on this `NODE`", setOnce(&query.Node))
	flags.Func("since", "all since this `TIME`, such as 2h or 2026-01-31", timeFlag(&query.Since, time.Now()))
	cli.NotBoth(command, "mine", "user")
	return command
}

func listEvents(ctx context.Context, cluster connect.Cluster, streams *console.Console, query api.EventQuery, asJSON bool) error {
	if query.Since.IsZero() {
		query.Limit = newestEvents
	}
	page, err := cluster.Events(ctx, query)
	switch {
	case err != nil:
		return err
	case len(page.Events) == 0:
		defer streams.Notef("No event matches.")
	case len(page.Events) == query.Limit:
		defer streams.Notef("These are the newest %d. --since lists all from a time on.", query.Limit)
	}
	if asJSON {
		return console.PrintJSON(streams, page.Events)
	}
	return streams.Print(render.Events(page.Events))
}

func followEvents(ctx context.Context, cluster connect.Cluster, streams *console.Console, query api.EventQuery, asJSON bool) error {
	if query.Since.IsZero() {
		none, err := cluster.Events(ctx, api.EventQuery{After: math.MaxInt64})
		if err != nil {
			return err
		}
		query.After = none.Last
	}
	return cluster.FollowEvents(ctx, query, func(events []api.Event) error {
		if !asJSON {
			return streams.Print(render.Events(events))
		}
		for _, event := range events {
			if err := console.PrintJSONLine(streams, event); err != nil {
				return err
			}
		}
		return nil
	})
}
