package command

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/slurm"
)

func newSlurm(streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "slurm",
		Short: "Run Slurm's scripts and commands",
		Args:  onlySubcommands("install"),
		RunE:  showHelp,
	}
	command.AddCommand(&cobra.Command{
		Use:   "install DIRECTORY",
		Short: "Link Slurm's commands to this program",
		Long: "Link " + strings.Join(slurm.Commands(), ", ") + ` in a directory to this program.
They find the cluster as clusterctl does. Inside their jobs, they are there on every node without this.`,
		Example: "  clusterctl slurm install ~/.local/bin",
		Args:    cli.Between(1, 1),
		RunE:    func(_ *cobra.Command, arguments []string) error { return slurm.Install(streams, arguments[0]) },
	})
	return command
}
