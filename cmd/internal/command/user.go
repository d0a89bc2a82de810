package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newUser(target *connect.Target, streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "user",
		Short:   "Disable and enable users",
		Long:    "Shut a user out, or let them back in. These commands take an admin's token.",
		Example: "  clusterctl user disable ann --cancel-jobs\n  clusterctl user list",
		Args:    onlySubcommands("disable, enable or list"),
		RunE:    showHelp,
	}
	command.AddCommand(newUserDisable(target, streams), newUserEnable(target, streams), newUserList(target, streams))
	return command
}

func newUserDisable(target *connect.Target, streams *console.Console) *cobra.Command {
	var request api.DisableRequest
	command := &cobra.Command{
		Use:   "disable NAME",
		Short: "End a user's tokens, and start none of their jobs",
		Long: `Revoke every token of a user, and keep their jobs from starting, whoever submitted or declared them.
Tasks that run go on. --cancel-jobs also cancels their jobs, but for declared ones.`,
		Example: "  clusterctl user disable ann\n  clusterctl user disable ann --cancel-jobs",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			request.Name = schema.UserName(arguments[0])
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				result, err := cluster.DisableUser(command.Context(), request)
				if err != nil {
					return err
				}
				if !result.WasDisabled && len(result.Revoked)+len(result.Cancelled)+result.Running+result.Waiting == 0 {
					defer streams.Warnf("that user had no token and no live job: check the name with `clusterctl token list`")
				}
				return streams.Print(render.Disabled(request.Name, result))
			})
		},
	}
	command.Flags().BoolVar(&request.CancelJobs, "cancel-jobs", false, "cancel their jobs too")
	return command
}

func newUserEnable(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "enable NAME",
		Short:   "Let a disabled user's jobs start again",
		Long:    "Let a disabled user's jobs start again. Their old tokens stay revoked, so give them a new one.",
		Example: "  clusterctl user enable ann",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				if err := cluster.EnableUser(command.Context(), schema.UserName(arguments[0])); err != nil {
					return err
				}
				return streams.Print(fmt.Sprintf("User %s is enabled, and needs a new token.\n", console.Safe(arguments[0])))
			})
		},
	}
}

func newUserList(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "Show who is disabled",
		Long:    "List the disabled users, with who disabled them and when. `token list` shows the others.",
		Example: "  clusterctl user list --json",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				switch users, err := cluster.DisabledUsers(command.Context()); {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, users)
				default:
					return streams.Print(render.DisabledUsers(users))
				}
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	return command
}
