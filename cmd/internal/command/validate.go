package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/config"
)

func newValidate(streams *console.Console) *cobra.Command {
	var variables variableFlags
	var asJSON bool
	command := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a configuration, without a cluster",
		Long: `Check the *.hcl files of a directory, or one file, and report every mistake. It needs no cluster.
With --json it prints the diagnostics and the evaluated configuration, for editors and policy tools.
That hides the values of env, and sensitive ones.`,
		Example: "  clusterctl validate\n  clusterctl validate --var-file prod.vars.hcl --json",
		Args:    cli.Between(0, 1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			path := configurationPath(arguments)
			if asJSON {
				return printValidation(streams, variables, path)
			}
			spec, err := variables.load(path, streams)
			if err != nil {
				return err
			}
			return streams.Print(fmt.Sprintf("The configuration is valid: %s, %s, %s.\n",
				render.Count(len(spec.Queues), "queue"), render.Count(len(spec.NodePools), "node pool"), render.Count(len(spec.Jobs), "job")))
		},
	}
	variables.register(command.Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print the diagnostics and the evaluated configuration as JSON, valid or not")
	return command
}

// validation is what validate --json prints.
type validation struct {
	FormatVersion string              `json:"format_version"`
	Valid         bool                `json:"valid"`
	ErrorCount    int                 `json:"error_count"`
	WarningCount  int                 `json:"warning_count"`
	Diagnostics   []config.Diagnostic `json:"diagnostics"`
	// Configuration is null unless it is valid.
	Configuration *config.Description `json:"configuration"`
}

const validationFormatVersion = "1.0"

func printValidation(streams *console.Console, variables variableFlags, path string) error {
	configuration, err := variables.evaluate(path, "")
	result := validation{FormatVersion: validationFormatVersion, Valid: err == nil}
	switch diagnostics, hasDiagnostics := errors.AsType[*config.Diagnostics](err); {
	case hasDiagnostics:
		result.Diagnostics = diagnostics.List()
	case err != nil:
		result.Diagnostics = []config.Diagnostic{{
			Severity: config.Error, Summary: "Cannot read the configuration", Detail: err.Error(), Range: config.Range{Filename: path},
		}}
	default:
		result.Diagnostics, result.Configuration = configuration.Warnings.List(), new(configuration.Describe())
	}
	for _, diagnostic := range result.Diagnostics {
		if diagnostic.Severity == config.Error {
			result.ErrorCount++
		} else {
			result.WarningCount++
		}
	}
	if err := console.PrintJSON(streams, result); err != nil || result.Valid {
		return err
	}
	return exitFailure
}
