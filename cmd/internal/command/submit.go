package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/cmd/internal/slurm"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newSubmit(target *connect.Target, streams *console.Console) *cobra.Command {
	job := newJobFlags()
	var variables variableFlags
	var isDryRun, asJSON bool
	command := &cobra.Command{
		Use:   "submit [flags] (-- COMMAND... | FILE.hcl)",
		Short: "Submit a job and print its id",
		Long: `Submit a command as a job, print its id alone, and return.
With a file, submit all of its job blocks or none, and print an id a line.

` + surroundingsHelp + `

--dry-run submits nothing. It says where each job would go, whom it would evict, or why it would wait.`,
		Example: `  clusterctl submit --name train --gpu 8 --time-limit 2d -- python train.py
  clusterctl submit --array 100 --max-parallel 10 -- ./shard.sh '$(CLUSTERCTL_TASK)'
  clusterctl submit sweep.hcl --var rate=0.01
  clusterctl submit --dry-run --gpu 8 --replicas 4 --same rack -- python train.py`,
		Args: commandOrImage,
		RunE: func(command *cobra.Command, arguments []string) error {
			if asJSON && !isDryRun {
				return errors.New("--json needs --dry-run: submit prints ids alone, and `clusterctl jobs --json ID` the rest")
			}
			submissions, err := submissionsOf(command, arguments, job, variables)
			if err != nil {
				return err
			}
			request, err := job.surroundings.request(streams, submissions...)
			if err != nil {
				return err
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if isDryRun {
					return dryRun(command.Context(), cluster, streams, request, asJSON)
				}
				return submit(command.Context(), cluster, streams, request)
			})
		},
	}
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&isDryRun, "dry-run", false, "say what would happen, and submit nothing")
	command.Flags().BoolVar(&asJSON, "json", false, "print the dry run as a JSON list")
	job.addTo(command.Flags())
	variables.register(command.Flags())
	return command
}

func submissionsOf(command *cobra.Command, arguments []string, job *jobFlags, variables variableFlags) ([]api.Submission, error) {
	if command.ArgsLenAtDash() == 0 || len(arguments) == 0 {
		if len(variables) > 0 {
			return nil, errors.New("--var and --var-file are for submit FILE.hcl. To set a command's environment, use --env")
		}
		submission, err := job.submission(arguments)
		return []api.Submission{submission}, err
	}
	if slurm.IsBatchScript(arguments[0]) {
		return nil, errBatchScript(arguments[0])
	}
	if len(arguments) > 1 || filepath.Ext(arguments[0]) != ".hcl" {
		return nil, cli.UsageError(command, "name one *.hcl file, or put -- before the command")
	}
	if name := cli.FirstChanged(job.flags); name != "" {
		return nil, fmt.Errorf("--%s is for a command: a file's jobs take their arguments from the file, or from --var", name)
	}
	return loadSubmissions(arguments[0], job.surroundings, variables)
}

// loadSubmissions reads a file's jobs. --workdir is for those that name none, and --env wins over theirs.
func loadSubmissions(file string, surroundings *surroundingFlags, variables variableFlags) ([]api.Submission, error) {
	if err := surroundings.resolve(); err != nil {
		return nil, err
	}
	options := variables.options()
	options.Workdir = surroundings.workdir
	jobs, err := config.LoadJobs(file, options)
	submissions := make([]api.Submission, len(jobs))
	for index, job := range jobs {
		env := schema.Environment{}
		maps.Copy(env, job.Spec.Env)
		maps.Copy(env, surroundings.env)
		job.Spec.Env = env
		for _, role := range job.Spec.Roles {
			for name := range surroundings.env {
				delete(role.Env, name)
			}
		}
		submissions[index] = api.Submission{Name: job.Name, Spec: job.Spec}
	}
	return submissions, err
}

func submit(ctx context.Context, cluster connect.Cluster, streams *console.Console, request api.SubmitRequest) error {
	jobs, err := submitJobs(ctx, cluster, request)
	if err != nil {
		return err
	}
	var ids strings.Builder
	var misfits []api.Job
	for _, job := range jobs {
		fmt.Fprintln(&ids, job.ID)
		if job.Reason == schema.ReasonNeverFits {
			misfits = append(misfits, job)
		}
	}
	if len(misfits) == 1 {
		warnNeverFits(streams, misfits[0])
	} else if len(misfits) > 1 {
		streams.Warnf("%d jobs cannot run on the cluster as it is, and wait for that to change (%s). `clusterctl jobs` says why of each. The first is job %s: %s",
			len(misfits), schema.ReasonNeverFits, render.JobLabel(misfits[0]), misfits[0].Message)
	}
	warnOfDisabledUser(streams, jobs)
	warnOfOrder(streams, jobs)
	return streams.Print(ids.String())
}

func dryRun(ctx context.Context, cluster connect.Cluster, streams *console.Console, request api.SubmitRequest, asJSON bool) error {
	previews, err := cluster.DryRun(ctx, api.DryRunRequest{Jobs: request.Jobs, Inherited: request.Inherited})
	switch {
	case err != nil:
		return err
	case asJSON:
		return console.PrintJSON(streams, previews)
	default:
		defer streams.Notef("This was a dry run: nothing was submitted.")
		return streams.Print(render.Previews(previews))
	}
}

func submitJobs(ctx context.Context, cluster connect.Cluster, request api.SubmitRequest) ([]api.Job, error) {
	jobs, err := cluster.Submit(ctx, request)
	if err == nil && len(jobs) != len(request.Jobs) {
		return nil, fmt.Errorf("the server was sent %s and answered with %d", render.Count(len(request.Jobs), "job"), len(jobs))
	}
	return jobs, err
}
