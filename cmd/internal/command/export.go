package command

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/schema"
)

func newExport(target *connect.Target, streams *console.Console) *cobra.Command {
	var version schema.Version
	command := &cobra.Command{
		Use:   "export",
		Short: "Print the live configuration as HCL",
		Long: `Print the live configuration, or an earlier version, as one file. That of the live one plans as empty.
Variables and loops come out expanded, without comments. The values of env, and sensitive ones, are included.`,
		Example: "  clusterctl export > cluster.hcl\n  clusterctl export --version 41",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("version") && version < 1 {
				return cli.UsageError(command, "--version counts from 1: `clusterctl history` lists the versions")
			}
			var spec *schema.Spec
			err := target.Use(command.Context(), streams, func(cluster connect.Cluster) (err error) {
				spec, err = cluster.Spec(command.Context(), version)
				return err
			})
			if err != nil {
				return err
			}
			return printSpec(streams, spec)
		},
	}
	command.Flags().Var(cli.Decimal(&version), "version", "print version `N` instead of the live one")
	return command
}

func printSpec(streams *console.Console, spec *schema.Spec) error {
	source, inexact := config.Write(spec)
	if err := streams.Print(string(source)); err != nil {
		return err
	}
	withEnv := 0
	for _, job := range spec.Jobs {
		if slices.ContainsFunc(job.TaskGroups(), func(group schema.TaskGroup) bool { return len(group.Spec.Env) > 0 }) {
			withEnv++
		}
	}
	if withEnv > 0 {
		streams.Warnf("the output holds the env values of %s: look for secrets before you commit or share it", render.Count(withEnv, "job"))
	}
	if hasSensitiveValues(spec) {
		streams.Warnf("the output holds sensitive values in plain text: put variables in their place before you commit or share it")
	}
	if inexact != nil {
		return fmt.Errorf("the output does not load as the same configuration: %w", inexact)
	}
	return nil
}

func hasSensitiveValues(spec *schema.Spec) bool {
	for _, output := range spec.Outputs {
		if output.Sensitive {
			return true
		}
	}
	return len(spec.Sensitive) > 0
}
