package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func newToken(target *connect.Target, streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:     "token",
		Short:   "Create, list and revoke tokens",
		Long:    "Say who may use the cluster, and for what. These commands take an admin's token.",
		Example: "  clusterctl token create --role user ann\n  clusterctl token revoke ann",
		Args:    onlySubcommands("create, list or revoke"),
		RunE:    showHelp,
	}
	command.AddCommand(newTokenCreate(target, streams), newTokenList(target, streams), newTokenRevoke(target, streams))
	return command
}

func newTokenCreate(target *connect.Target, streams *console.Console) *cobra.Command {
	var grant api.TokenGrant
	var lifetime schema.Duration
	command := &cobra.Command{
		Use:   "create --role ROLE NAME",
		Short: "Print a new token",
		Long: `Print a new token, which cannot be shown again. NAME is the user that its jobs run as, or the
node that it speaks for. Several tokens may share a name.

  admin     everything
  operator  read, plan, apply, node commands, and jobs for any user
  planner   a viewer whose plans compare what it may not see, for pipelines
  viewer    read and plan, but no output, no command's arguments and no value of env
  user      read, submit as NAME, and cancel and look into NAME's jobs
  node      be the node NAME
  join      enrol new nodes`,
		Example: "  clusterctl token create --role user --group nlp ann\n  clusterctl token create --role join --hosts 'gpu-[01-16]' --expires 1d rack2",
		Args:    cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if grant.Role == "" {
				return cli.UsageError(command, "--role is missing: admin, operator, planner, viewer, user, node or join")
			}
			grant.Name = schema.UserName(arguments[0])
			if err := schema.CheckUserName(grant.Name); err != nil {
				return err
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				token, _, err := cluster.CreateToken(command.Context(), grant, lifetime)
				if err != nil {
					return err
				}
				return streams.Print(string(token) + "\n")
			})
		},
	}
	flags := command.Flags()
	flags.StringVar((*string)(&grant.Role), "role", "", "the token's `ROLE`")
	flags.Func("group", "a `GROUP` of the user that no group block declares (repeatable)", func(text string) error {
		grant.Groups = append(grant.Groups, schema.GroupName(text))
		return schema.CheckUserName(schema.GroupName(text))
	})
	flags.Func("hosts", "a `PATTERN` of the only names that a join token enrols (repeatable) [any name]", func(text string) error {
		grant.Hosts = append(grant.Hosts, schema.HostPattern(text))
		_, err := schema.HostPattern(text).Matcher()
		return err
	})
	flags.Func("expires", "end the token after this `DURATION` [never]", func(text string) (err error) {
		if lifetime, err = schema.ParseDuration(text); err == nil && lifetime == 0 {
			return errors.New("it must be above 0: leave it out for a token that never expires")
		}
		return err
	})
	return command
}

func newTokenList(target *connect.Target, streams *console.Console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "Show the tokens, without their secrets",
		Long:    "List the tokens, the nodes' credentials among them. That of a server's data directory is not listed.",
		Example: "  clusterctl token list --json",
		Args:    cli.Between(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				tokens, err := cluster.Tokens(command.Context())
				switch {
				case err != nil:
					return err
				case asJSON:
					return console.PrintJSON(streams, tokens)
				default:
					return streams.Print(render.Tokens(tokens))
				}
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func newTokenRevoke(target *connect.Target, streams *console.Console) *cobra.Command {
	var request api.RevokeTokensRequest
	command := &cobra.Command{
		Use:   "revoke TOKEN...",
		Short: "End tokens at once",
		Long: `Revoke tokens, each named by its id, by its name, or by the token itself, as when one has leaked.
Their open requests end too, and their jobs run on. If any TOKEN is unknown, none is revoked.`,
		Example: "  clusterctl token revoke 3f9c01d27b44\n  clusterctl token revoke --all ann",
		Args:    atLeastOne,
		RunE: func(command *cobra.Command, arguments []string) error {
			hasSecret := false
			for _, argument := range arguments {
				if argument = strings.TrimSpace(argument); strings.HasPrefix(argument, api.TokenPrefix) {
					argument, hasSecret = string(api.Token(argument).Hash().ID()), true
				}
				request.Tokens = append(request.Tokens, argument)
			}
			return target.Use(command.Context(), streams, func(cluster connect.Cluster) error {
				revoked, err := cluster.RevokeTokens(command.Context(), request)
				if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.NotFound && hasSecret {
					return fmt.Errorf("%w\nA token that is given whole is looked up by its id. That of a data directory has none: "+
						"stop its server, remove the file `token` there, and start it again", err)
				} else if err != nil {
					return err
				}
				return streams.Print(render.Revoked(revoked))
			})
		},
	}
	command.Flags().BoolVar(&request.All, "all", false, "revoke every token that has a name, if several do")
	return command
}
