package command

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/planfile"
)

func newShow(streams *console.Console) *cobra.Command {
	var format planFormat
	command := &cobra.Command{
		Use:     "show PLAN",
		Short:   "Print a saved plan",
		Long:    "Print a plan that `clusterctl plan --out` has saved, as it was then. It needs no cluster.",
		Example: "  clusterctl show change.plan\n  clusterctl show change.plan --json",
		Args:    cli.Between(1, 1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			saved, err := planfile.Read(arguments[0])
			if err != nil {
				return err
			}
			origin := saved.Plan.Basis.Time.Local().Format(time.DateTime + " MST")
			if saved.Commit != "" {
				origin += ", from commit " + string(saved.Commit)
			}
			streams.Notef("Planned at %s.", origin)
			return format.print(streams, saved.Plan, saved.Place)
		},
	}
	format.register(command)
	return command
}
