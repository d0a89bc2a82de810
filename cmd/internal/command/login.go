package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func newLogin(target *connect.Target, streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "login URL",
		Short: "Remember a server and your token",
		Long: `Check a token at a server, and store both in your configuration folder, where only you can read them.
The token comes from --token-file, CLUSTERCTL_TOKEN or standard input, or else you are asked for it.

Commands then use that server, unless a flag or a variable names another cluster, or the current
folder has one in .clusterctl. agent, sync and restore never use a login.`,
		Example: `  clusterctl login https://lab.example:7640
  clusterctl login https://a:7640,https://b:7640 < ann.token`,
		Args: func(command *cobra.Command, arguments []string) error {
			if slices.ContainsFunc(arguments, func(word string) bool { return strings.Contains(word, api.TokenPrefix) }) {
				return cli.UsageError(command, "a token is no argument, since others can see those: leave it out, and paste it when asked")
			}
			if command.Flags().Changed("server") || command.Flags().Changed("data-dir") {
				return cli.UsageError(command, "login takes the server as its argument, and neither --server nor --data-dir")
			}
			return cli.Between(1, 1)(command, arguments)
		},
		RunE: func(command *cobra.Command, arguments []string) error {
			return logIn(command.Context(), target, streams, strings.TrimSpace(arguments[0]))
		},
	}
}

func logIn(ctx context.Context, target *connect.Target, streams *console.Console, server string) error {
	cluster, err := client.New(client.Options{Server: server})
	if err != nil {
		return err
	}
	token, err := tokenToLogIn(target, streams)
	if err != nil {
		return err
	}
	status, err := cluster.WithToken(token).Status(ctx)
	if err != nil { // As a plain error it gets no advice about variables, which are not at fault here.
		return errors.New("nothing was stored: " + err.Error())
	}
	path, err := connect.Login{Server: server, Token: token}.Save()
	if err != nil {
		return fmt.Errorf("cannot store the login: %w", err)
	}
	for _, name := range []string{api.ServerVariable, api.TokenVariable, api.TokenFileVariable, "CLUSTERCTL_DATA_DIR"} {
		if os.Getenv(name) != "" {
			streams.Warnf("%s wins over the login for as long as it is set", name)
		}
	}
	return streams.Print(console.Safe(fmt.Sprintf("Logged in to %s. The token is in %s.", describeLogin(status.Name, server), path)) + "\n")
}

func describeLogin(name, server string) string {
	if name == "" {
		return server
	}
	return fmt.Sprintf("cluster %s at %s", name, server)
}

func tokenToLogIn(target *connect.Target, streams *console.Console) (api.Token, error) {
	if token, err := target.GivenToken(); token != "" || err != nil {
		return token, err
	}
	if !streams.CanAsk() {
		return connect.ReadToken(streams.In, "standard input")
	}
	answer, err := streams.AskSecret("Token (not shown): ")
	if err != nil {
		return "", err
	}
	return connect.ReadToken(strings.NewReader(answer), "the answer")
}

func newLogout(streams *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "logout",
		Short:   "Forget the server and token of login",
		Long:    `Remove what login has stored. The token itself stays valid, until it expires or an admin revokes it.`,
		Example: "  clusterctl logout",
		Args:    cli.Between(0, 0),
		RunE: func(*cobra.Command, []string) error {
			existed, err := connect.RemoveLogin()
			switch {
			case err != nil:
				return fmt.Errorf("cannot remove the login: %w", err)
			case existed:
				return streams.Print("Logged out.\n")
			default:
				return streams.Print("You were not logged in.\n")
			}
		},
	}
}

// checkUnattendedLogin keeps a script that was written for a local cluster from applying its
// configuration to whichever cluster its user has since logged in to.
func checkUnattendedLogin(spec *schema.Spec, flow *applyFlow) error {
	if flow.asks() || spec.Cluster.Remote || !flow.target.UsesLogin() {
		return nil
	}
	return fmt.Errorf("nothing was applied: only your login says that this is for %[1]s, and no one is asked. "+
		"Pass --server %[1]s, or set remote = true in the cluster block. For a local cluster, pass --data-dir .clusterctl", flow.target.Server())
}
