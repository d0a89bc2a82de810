package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/planfile"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

type planCommand struct {
	target           *connect.Target
	streams          *console.Console
	flags            planFlags
	format           planFormat
	failOn           failOnFlag
	out              string
	detailedExitCode bool
}

func newPlan(target *connect.Target, streams *console.Console) *cobra.Command {
	plan := planCommand{target: target, streams: streams}
	command := &cobra.Command{
		Use:   "plan [DIR]",
		Short: "Show what a configuration would change, and what that does to jobs",
		Long: `Compare the *.hcl files of a directory, or one file, with the cluster, argument by argument.
Show which jobs the change starts, evicts, stops or strands, and how nodes and declared jobs have drifted.
It writes nothing to the cluster. Where there is none yet, it plans a new one, and makes nothing.`,
		Example: `  clusterctl plan examples/quickstart
  clusterctl plan --var-file prod.vars.hcl --detailed-exitcode
  clusterctl plan --out change.plan --markdown --fail-on stranded`,
		Args: cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return plan.run(command.Context(), configurationPath(arguments))
		},
	}
	flags := command.Flags()
	plan.flags.register(flags)
	plan.format.register(command)
	plan.failOn.register(flags)
	flags.Func("out", "save the plan in `FILE`, for show and apply; it holds the configuration's secrets", func(path string) error {
		plan.out = path
		return planfile.CheckTarget(path)
	})
	flags.BoolVar(&plan.detailedExitCode, "detailed-exitcode", false, "exit 2 if there are changes, 0 if there are none, 1 on an error")
	flags.Bool("input", true, "for scripts written for Terraform: plan never asks anything")
	return command
}

// plan compares the configuration with the cluster, or with an empty one if there is none.
func (p *planCommand) plan(ctx context.Context, path string) (made planfile.Saved, err error) {
	var files loaded
	load := func() (err error) {
		files, err = p.flags.load(path, p.target)
		if err == nil && p.out != "" {
			made.Request, made.Commit = files.request, p.flags.commitOf(ctx, path, files)
			made.Asserts = files.configuration.SaveAsserts()
		}
		return err
	}
	exists, err := p.target.Exists()
	if err != nil {
		return made, err
	}
	if !exists {
		if err := load(); err != nil {
			return made, err
		}
		made.Plan, made.Place, err = makeFirstPlan(p.target, files)
		return made, err
	}
	err = p.target.UseAfter(ctx, p.streams, load, func(cluster connect.Cluster) (err error) {
		made.Place = cluster.Place
		made.Plan, err = makePlan(ctx, cluster, files)
		return err
	})
	return made, err
}

func (p *planCommand) run(ctx context.Context, path string) error {
	made, err := p.plan(ctx, path)
	if err != nil {
		return err
	}
	if isFirstPlan(made.Plan) {
		p.streams.Notef("There is no cluster in %s, so this plans a new one. To use another, set CLUSTERCTL_SERVER, or pass --server or --data-dir.", made.Place)
	}
	if p.out != "" {
		if err := planfile.Write(p.out, made); err != nil {
			return fmt.Errorf("cannot save the plan as %s: %w", p.out, err)
		}
	}
	if err := p.format.print(p.streams, made.Plan, made.Place); err != nil {
		return err
	}
	if p.out != "" {
		p.streams.Notef("Saved as %s, which `clusterctl apply` takes. It holds the whole configuration, so keep it secret.", p.out)
	}
	if err = p.failOn.check(made.Plan); err == nil && p.detailedExitCode && made.Plan.HasChanges() {
		return exitHasChanges
	}
	return err
}

// makePlan asks for the status first, so that a silent server or a wrong token shows before
// a large configuration is sent, and without the long timeout of a plan.
func makePlan(ctx context.Context, cluster connect.Cluster, files loaded) (api.Plan, error) {
	if _, err := cluster.Status(ctx); err != nil {
		return api.Plan{}, err
	}
	plan, err := cluster.Plan(ctx, files.request)
	if refusal, isRefusal := errors.AsType[*api.Error](err); isRefusal && refusal.Code == api.Conflict {
		// The object that cannot be removed may only be in a file that has moved.
		return plan, fmt.Errorf("%w%s", err, unreadNote(files.configuration.Unread()))
	}
	if err == nil {
		err = files.annotate(&plan)
	}
	return plan, err
}
