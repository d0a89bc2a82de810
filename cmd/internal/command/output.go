package command

import (
	"context"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

type outputCommand struct {
	target                   *connect.Target
	streams                  *console.Console
	json, raw, showSensitive bool
}

func newOutput(target *connect.Target, streams *console.Console) *cobra.Command {
	output := outputCommand{target: target, streams: streams}
	command := &cobra.Command{
		Use:   "output [NAME]",
		Short: "Print the outputs of the live configuration",
		Long: `Print the values that the root module's output blocks had at the last apply, or one of them.
It asks the cluster, and reads no files. A sensitive value is hidden, also from --json and --raw,
unless an operator or an admin passes --show-sensitive.`,
		Example: `  clusterctl output
  clusterctl output queues --json
  clusterctl output api_key --raw --show-sensitive`,
		Args: cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			switch {
			case output.json && output.raw:
				return cli.UsageError(command, "--json and --raw: pass one or the other")
			case output.raw && len(arguments) == 0:
				return cli.UsageError(command, "--raw prints one value: name its output")
			}
			outputs, err := output.read(command.Context())
			if err != nil {
				return err
			}
			if len(arguments) == 0 {
				return output.printAll(outputs)
			}
			return output.printOne(outputs, schema.OutputName(arguments[0]))
		},
	}
	flags := command.Flags()
	flags.BoolVar(&output.json, "json", false, "print JSON: every output by name, or the value of NAME")
	flags.BoolVar(&output.raw, "raw", false, "print a text, a number or a bool as it is, with no quotes and no newline")
	flags.BoolVar(&output.showSensitive, "show-sensitive", false, "print sensitive values too, with an operator's or an admin's token")
	return command
}

func (o *outputCommand) read(ctx context.Context) (outputs api.Outputs, err error) {
	err = o.target.Use(ctx, o.streams, func(cluster connect.Cluster) (err error) {
		if o.showSensitive {
			outputs, err = cluster.SensitiveOutputs(ctx)
		} else {
			outputs, err = cluster.Outputs(ctx)
		}
		return err
	})
	return outputs, err
}

func (o *outputCommand) printAll(outputs api.Outputs) error {
	if o.json {
		return console.PrintJSON(o.streams, outputs)
	}
	if len(outputs) == 0 {
		o.streams.Notef("The live configuration has no outputs. An output block of the root module shows here after an apply, unless it is null.")
	}
	return o.streams.Print(render.Outputs(outputs))
}

// printOne fails for a hidden value, so that no script takes a placeholder for it.
func (o *outputCommand) printOne(outputs api.Outputs, name schema.OutputName) error {
	output, exists := outputs[name]
	switch {
	case !exists:
		return errNoOutput(outputs, name)
	case output.Value.IsNull():
		return fmt.Errorf("output %s is sensitive: an operator or an admin can read it with --show-sensitive", name)
	case o.json:
		return console.PrintJSON(o.streams, output.Value)
	case !o.raw:
		return o.streams.Print(output.Value.Indented() + "\n")
	}
	text, hasRawForm := output.Value.Raw()
	if !hasRawForm {
		return fmt.Errorf("output %s is a list or a map, and --raw prints only a text, a number or a bool: use --json", name)
	}
	return o.streams.PrintRaw(text)
}

func errNoOutput(outputs api.Outputs, name schema.OutputName) error {
	if nearest, found := schema.Nearest(name, maps.Keys(outputs)); found {
		return fmt.Errorf("the live configuration has no output %.80q. Did you mean %q?", name, nearest)
	}
	return fmt.Errorf("the live configuration has no output %.80q: an output is stored by an apply, unless it is null", name)
}
