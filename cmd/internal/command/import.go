package command

import (
	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/config/yarn"
)

func newImport(streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "import",
		Short:   "Turn another scheduler's configuration into HCL",
		Long:    "Print another scheduler's configuration as HCL. It needs no cluster.",
		Example: "  clusterctl import yarn capacity-scheduler.xml yarn-site.xml > cluster.hcl",
		Args:    onlySubcommands("yarn"),
		RunE:    showHelp,
	}
	command.AddCommand(newImportYARN(streams))
	return command
}

func newImportYARN(streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "yarn FILE...",
		Short: "Print Hadoop YARN's XML files as HCL",
		Long: `Print one configuration that means what YARN's files do: capacity-scheduler.xml or
fair-scheduler.xml, yarn-site.xml and resource-types.xml, under any names and in any order.

Each scheduling setting that is left out or only approximated gets a warning, with its file,
its line and the reason. The output ends with the same list, as comments.`,
		Example: `  clusterctl import yarn capacity-scheduler.xml yarn-site.xml > cluster.hcl
  clusterctl import yarn fair-scheduler.xml`,
		Args: atLeastOne,
		RunE: func(_ *cobra.Command, filenames []string) error {
			source, notes, err := yarn.Import(filenames...)
			if err != nil {
				return err
			}
			if err := streams.Print(string(source)); err != nil {
				return err
			}
			for _, note := range notes {
				streams.Warnf("%s", note)
			}
			return nil
		},
	}
}
