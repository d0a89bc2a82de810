package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// planFlags are the flags by which plan and apply make a request of a configuration.
type planFlags struct {
	variables variableFlags
	replace   []schema.JobName
	// repository is the top of sync's checkout, which has no .git to be found by.
	repository string
}

func (p *planFlags) register(flags *pflag.FlagSet) {
	p.variables.register(flags)
	flags.Func("replace", "run the declared job `job.NAME` anew, even if it is unchanged (repeatable)", func(address string) error {
		name, found := strings.CutPrefix(address, string(schema.JobBlock)+".")
		if !found {
			return errors.New("only a job can be replaced: write job.NAME")
		}
		p.replace = append(p.replace, schema.JobName(name))
		return schema.CheckName(name)
	})
}

// load reads a configuration, and checks all that needs no cluster.
func (p *planFlags) load(path string, target *connect.Target) (loaded, error) {
	configuration, err := p.variables.evaluate(path, p.repository)
	if err != nil {
		return loaded{}, err
	}
	spec := configuration.Spec
	if err := checkRemote(spec, target); err != nil {
		return loaded{}, err
	}
	for _, name := range p.replace {
		if _, declared := spec.Jobs[name]; !declared {
			return loaded{}, fmt.Errorf("--replace job.%s: the configuration declares no such job", name)
		}
	}
	return loaded{request: api.PlanRequest{Spec: spec, Replace: p.replace}, configuration: configuration}, nil
}

func checkRemote(spec *schema.Spec, target *connect.Target) error {
	if spec.Cluster.Remote && target.Server() == "" {
		return errors.New("the configuration sets cluster.remote = true, which rules out the local data directory: name its server with --server or CLUSTERCTL_SERVER")
	}
	return nil
}

// planFormat is the flags by which plan and show print a plan.
type planFormat struct{ json, markdown bool }

func (p *planFormat) register(command *cobra.Command) {
	command.Flags().BoolVar(&p.json, "json", false, "print the plan as JSON, with every list whole")
	command.Flags().BoolVar(&p.markdown, "markdown", false, "print the plan as Markdown, for a pull request's comment")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if p.json && p.markdown {
			return cli.UsageError(command, "--json and --markdown: pass one or the other")
		}
		return nil
	}
}

func (p planFormat) print(streams *console.Console, plan api.Plan, place string) error {
	switch {
	case p.json:
		return console.PrintJSON(streams, plan)
	case p.markdown:
		return streams.Print(render.PlanMarkdown(plan, place))
	default:
		return streams.Print(render.Plan(plan, place, streams.Palette(streams.Out)))
	}
}
