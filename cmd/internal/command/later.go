package command

import (
	"fmt"

	"github.com/spf13/cobra"
)

// The commands, and each command's flags, whose names are settled but which do not work yet.
var (
	laterCommands = []string{"import", "usage"}
	laterFlags    = map[string][]string{
		"jobs":  {"csv"},
		"nodes": {"csv"},
	}
)

func notYetSupported(what string) error { return fmt.Errorf("%s is not yet supported", what) }

func addLaterCommands(root *cobra.Command) {
	for _, name := range laterCommands {
		root.AddCommand(&cobra.Command{
			Use:                name,
			Hidden:             true,
			DisableFlagParsing: true,
			RunE:               func(command *cobra.Command, _ []string) error { return notYetSupported(command.CommandPath()) },
		})
	}
}
