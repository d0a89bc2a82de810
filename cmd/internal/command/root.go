// Package command holds clusterctl's commands, a file for each.
package command

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// exitCode ends a command with that code and no further message.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

const (
	exitFailure    exitCode = 1
	exitHasChanges exitCode = 2
)

// advised is a mistake in HCL, with a line of advice to print after its diagnostics.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

// Host is the part of the program that links a server and an agent.
type Host struct {
	// AddCommands is nil if the command that is to run is known to be neither the host's, nor for help or completion.
	AddCommands func(root *cobra.Command, target *connect.Target, streams *console.Console)
	Open        connect.Opener
}

// Group is the title under which the help lists some commands.
type Group string

// The groups that have commands of the host too.
const (
	ClusterGroup        Group = "Cluster:"
	AdministrationGroup Group = "Administration:"
)

// Execute runs a command line, without the program's name, and returns the exit code.
func Execute(arguments []string, streams *console.Console, host Host) int {
	// Go gives a crash that nothing recovers from only two ends: SIGABRT, or the code 2,
	// which scripts read as "there are changes".
	debug.SetTraceback("crash")
	defer console.ExitOnPanic()
	root := newRoot(streams, host)
	root.SetArgs(withDoubleDashes(root, arguments))
	err := root.Execute()
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	report(streams, err)
	return int(exitFailure)
}

func report(streams *console.Console, err error) {
	if diagnostics, ok := errors.AsType[*config.Diagnostics](err); ok {
		printDiagnostics(streams, diagnostics)
		if mistake, ok := errors.AsType[advised](err); ok {
			streams.Notef("%s", mistake.advice)
		}
		return
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.Unauthorized {
		err = fmt.Errorf("%w\nCheck CLUSTERCTL_TOKEN and --token-file, or your login. `clusterctl token create` makes tokens, and the first admin's is the file `token` in a server's data directory", err)
	}
	streams.Fail(err)
}

func newRoot(streams *console.Console, host Host) *cobra.Command {
	root := &cobra.Command{
		Use:   "clusterctl",
		Short: "Plan, apply and schedule a shared GPU cluster",
		Long: `clusterctl keeps a shared GPU cluster as its HCL files declare it, and schedules its jobs.

Commands use the server that --server names. With none named, they use the local data
directory: through the server that runs there, or else by opening it themselves. Only apply,
server and restore make a cluster there. Where there is no such directory, they use your login.`,
		Example: `  clusterctl server --with-agent &
  clusterctl apply examples/quickstart
  clusterctl run --cpu 1 -- hostname`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetVersionTemplate("clusterctl {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	target := &connect.Target{Open: host.Open}
	target.Register(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&streams.NoColor, "no-color", false, "use no colour, even on a terminal [$NO_COLOR]")

	AddToGroup(root, "Configuration:", newInit(target, streams), WithNoCluster(streams, newValidate), WithNoCluster(streams, newFmt),
		newPlan(target, streams), newApply(target, streams), WithNoCluster(streams, newShow), newHistory(target, streams), newRollback(target, streams),
		newExport(target, streams), newOutput(target, streams), newSync(target, streams), WithNoCluster(streams, newSimulate), WithNoCluster(streams, newImport))
	AddToGroup(root, "Jobs:", newRun(target, streams), newSubmit(target, streams), newJobs(target, streams),
		newExplain(target, streams), newLogs(target, streams), newExec(target, streams), newForward(target, streams), newWait(target, streams), newCancel(target, streams),
		newUpdate(target, streams), newRequeue(target, streams), newRetry(target, streams), newSignal(target, streams))
	root.AddCommand(newRsh(target, streams))
	AddToGroup(root, ClusterGroup, newLogin(target, streams), WithNoCluster(streams, newLogout), newStatus(target, streams), newNodes(target, streams), newNode(target, streams), newQueues(target, streams),
		newUsage(target, streams), newEvents(target, streams))
	AddToGroup(root, AdministrationGroup, newToken(target, streams), newUser(target, streams), newCA(target, streams), WithNoCluster(streams, newSlurm))
	root.AddCommand(newVersion(streams))
	if host.AddCommands == nil {
		return root
	}
	host.AddCommands(root, target, streams)
	addBuiltInCommands(root)
	addCompletions(root, target)
	return root
}

// AddToGroup adds commands, and their group if that is new.
func AddToGroup(root *cobra.Command, group Group, commands ...*cobra.Command) {
	if !root.ContainsGroup(string(group)) {
		root.AddGroup(&cobra.Group{ID: string(group), Title: string(group)})
	}
	for _, command := range commands {
		command.GroupID = string(group)
		root.AddCommand(command)
	}
}

// addBuiltInCommands adds cobra's own commands, which unchanged would take a mistake with exit code 0.
func addBuiltInCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				found, rest, err := root.Find(topic)
				if err == nil && len(rest) > 0 {
					return cli.UsageError(found, fmt.Sprintf("unknown command %q", rest[0]))
				}
				return err
			}
		case "completion":
			command.RunE = showHelp
		}
	}
}

// WithNoCluster builds a command that warns of the flags that name a cluster. They are
// no error, so that an alias or a script can pass them to every command.
func WithNoCluster(streams *console.Console, build func(*console.Console) *cobra.Command) *cobra.Command {
	command := build(streams)
	command.PersistentPreRun = func(called *cobra.Command, _ []string) {
		for _, name := range []string{"server", "token-file", "data-dir"} {
			if called.Flags().Changed(name) {
				streams.Warnf("--%s is not used, since %s asks no cluster", name, command.Name())
			}
		}
	}
	return command
}

func flagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "bool" {
		return cli.UsageError(command, fmt.Sprintf("--%s takes true or false, not %q", invalid.GetFlag().Name, invalid.GetValue()))
	}
	return cli.UsageError(command, err.Error())
}

func showHelp(command *cobra.Command, _ []string) error { return command.Help() }

// onlySubcommands refuses any argument, and says which commands to use instead.
func onlySubcommands(choices string) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) > 0 {
			return cli.UsageError(command, fmt.Sprintf("unknown command %q: use %s", arguments[0], choices))
		}
		return nil
	}
}

func atLeastOne(command *cobra.Command, arguments []string) error {
	return cli.Between(1, len(arguments))(command, arguments)
}
