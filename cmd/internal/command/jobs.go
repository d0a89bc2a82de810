package command

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// jobsOnTerminal is the default of --limit there.
const jobsOnTerminal = 100

func newJobs(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON, asCSV, env bool
	var query api.JobQuery
	command := &cobra.Command{
		Use:   "jobs [JOB]",
		Short: "Show where jobs run, and why others wait",
		Long: `List the live jobs, with their nodes, GPUs and addresses, or the reason why they wait.
With an id, or a name that is unambiguous, show that job and each of its tasks, and once it has
ended, what it used.

Filters add up. --since, and a --state such as failed, also list finished jobs.
A terminal shows the newest 100, unless --limit says otherwise. A pipe, a file and --json get all.

--csv writes the jobs as the workload that simulate reads: what each asked for, when, and how
long it ran. With --all, that is the cluster's last keep_finished, a week by default.`,
		Example: "  clusterctl jobs --mine\n  clusterctl jobs --state failed --since 1d\n  clusterctl jobs --all --json\n  clusterctl jobs train\n  clusterctl jobs --all --csv > jobs.csv",
		Args:    cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if env && len(arguments) == 0 {
				return cli.UsageError(command, "--env needs a JOB")
			}
			if asCSV && (asJSON || env) {
				return cli.UsageError(command, "--csv goes with neither --json nor --env")
			}
			if !query.IsZero() && (asCSV || len(arguments) > 0) {
				return cli.UsageError(command, "a filter goes with neither a JOB nor --csv")
			}
			isLimited := command.Flags().Changed("limit")
			if (isLimited || query.Before != 0) && (asCSV || len(arguments) > 0) {
				return cli.UsageError(command, "--limit and --before go with neither a JOB nor --csv")
			}
			if !isLimited && !asJSON && streams.OutIsTerminal() {
				query.Limit = jobsOnTerminal
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if asCSV {
					return printWorkload(command.Context(), cluster, streams, arguments, query.All)
				}
				if env {
					return showEnv(command.Context(), cluster, streams, client.JobRef(arguments[0]), asJSON)
				}
				if len(arguments) == 1 {
					return showJob(command.Context(), cluster, streams, client.JobRef(arguments[0]), asJSON)
				}
				return listJobs(command.Context(), cluster, streams, query, asJSON)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	command.Flags().BoolVar(&asCSV, "csv", false, "print a workload for simulate")
	command.Flags().BoolVar(&query.All, "all", false, "list finished jobs too (JOB always finds them)")
	command.Flags().BoolVar(&env, "env", false, "show JOB's env instead, which takes the right to read its output")
	addFilterFlags(command, &query.JobFilter)
	command.Flags().Func("limit", "list only the newest `N`, or with 0 all", func(text string) error {
		limit, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("it takes a whole number, such as 100")
		}
		query.Limit = int(limit)
		return nil
	})
	command.Flags().Func("before", "list only the jobs with a lower `ID`", func(text string) (err error) {
		query.Before, err = schema.ParseJobID(text)
		if err == nil && query.Before == 0 {
			return errors.New("ids start at 1")
		}
		return err
	})
	return command
}

func showJob(ctx context.Context, cluster connect.Cluster, streams *console.Console, reference client.JobRef, asJSON bool) error {
	job, err := cluster.Job(ctx, reference)
	switch {
	case err != nil:
		return err
	case asJSON:
		return console.PrintJSON(streams, []api.Job{job})
	default:
		return streams.Print(render.Job(job))
	}
}

func showEnv(ctx context.Context, cluster connect.Cluster, streams *console.Console, reference client.JobRef, asJSON bool) error {
	env, err := cluster.Env(ctx, reference)
	switch {
	case err != nil:
		return err
	case asJSON:
		return console.PrintJSON(streams, env)
	default:
		return streams.Print(render.Env(env))
	}
}

func listJobs(ctx context.Context, cluster connect.Cluster, streams *console.Console, query api.JobQuery, asJSON bool) error {
	limit := query.Limit
	if limit > 0 {
		query.Limit++ // One more shows whether there are older ones.
	}
	query.Brief = !asJSON
	jobs, err := cluster.Jobs(ctx, query)
	if limit > 0 && len(jobs) > limit {
		jobs = jobs[1:]
		defer streams.Notef("These are the newest %d. For older ones, add --before %s or --limit 0.", limit, jobs[0].ID)
	}
	switch {
	case err != nil:
		return err
	case asJSON:
		return console.PrintJSON(streams, jobs)
	case len(jobs) == 0 && !query.IsZero() && !query.ListsFinished():
		defer streams.Notef("No live job matches. --all lists finished ones too.")
	case len(jobs) == 0 && !query.ListsFinished():
		defer streams.Notef("No job is live. --all lists finished ones too.")
	default:
		defer streams.Notef("%s", render.JobsFooter(jobs))
	}
	return streams.Print(render.Jobs(jobs, time.Now()))
}

func printWorkload(ctx context.Context, cluster connect.Cluster, streams *console.Console, arguments []string, all bool) (err error) {
	var workload api.Workload
	switch {
	case len(arguments) == 1:
		workload, err = cluster.JobWorkload(ctx, client.JobRef(arguments[0]))
	case all:
		workload, err = cluster.AllWorkload(ctx)
	default:
		workload, err = cluster.LiveWorkload(ctx)
	}
	if err != nil {
		return err
	}
	if footer := render.WorkloadFooter(workload); footer != "" {
		defer streams.Notef("%s", footer)
	}
	content, warnings := render.WorkloadCSV(workload)
	return printWithWarnings(streams, content, warnings)
}

func printWithWarnings(streams *console.Console, result string, warnings []string) error {
	err := streams.Print(result)
	for _, warning := range warnings {
		streams.Warnf("%s", warning)
	}
	return err
}

// findJobs returns every job that is named, in brief, or fails before anything is done to any of them.
func findJobs(ctx context.Context, cluster connect.Cluster, references []string) ([]api.Job, error) {
	jobs := make([]api.Job, len(references))
	for index, reference := range references {
		var err error
		if jobs[index], err = cluster.WatchJob(ctx, client.JobRef(reference), api.JobWatch{Brief: true}); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}
