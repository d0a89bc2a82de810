package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// planFlags are the flags that plan and apply share.
type planFlags struct {
	variables variableFlags
	replace   []schema.JobName
	json      bool
	input     bool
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
	flags.BoolVar(&p.json, "json", false, "print the plan as JSON")
	flags.BoolVar(&p.input, "input", true, "with --input=false, fail instead of asking anything")
}

// request loads a configuration, and checks all that needs no cluster.
func (p *planFlags) request(path string, target *connect.Target) (api.PlanRequest, error) {
	spec, err := config.Load(path, p.variables.options())
	if err != nil {
		return api.PlanRequest{}, err
	}
	if spec.Cluster.Remote && target.Server() == "" {
		return api.PlanRequest{}, errors.New("the configuration sets cluster.remote = true, which rules out the local data directory: name its server with --server or CLUSTERCTL_SERVER")
	}
	for _, name := range p.replace {
		if _, declared := spec.Jobs[name]; !declared {
			return api.PlanRequest{}, fmt.Errorf("--replace job.%s: the configuration declares no such job", name)
		}
	}
	return api.PlanRequest{Spec: spec, Replace: p.replace}, nil
}
