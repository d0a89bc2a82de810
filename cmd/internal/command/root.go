// Package command holds clusterctl's commands, a file for each.
package command

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// Execute runs a command line, without the program's name, and returns the exit code.
func Execute(arguments []string, streams *console.Console) int {
	// Go gives a crash that nothing recovers from only two ends: SIGABRT, or the code 2,
	// which scripts read as "there are changes".
	debug.SetTraceback("crash")
	defer console.ExitOnPanic()
	root := newRoot(streams)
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

func newRoot(streams *console.Console) *cobra.Command {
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
	target := new(connect.Target)
	target.Register(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&streams.NoColor, "no-color", false, "use no colour, even on a terminal [$NO_COLOR]")

	addGroup(root, "Configuration:", newInit(target, streams), withNoCluster(streams, newValidate), withNoCluster(streams, newFmt),
		newPlan(target, streams), newApply(target, streams), withNoCluster(streams, newShow), newHistory(target, streams), newRollback(target, streams),
		newExport(target, streams), newOutput(target, streams), newSync(target, streams), withNoCluster(streams, newSimulate), withNoCluster(streams, newImport))
	addGroup(root, "Jobs:", newRun(target, streams), newSubmit(target, streams), newJobs(target, streams),
		newExplain(target, streams), newLogs(target, streams), newExec(target, streams), newForward(target, streams), newWait(target, streams), newCancel(target, streams),
		newUpdate(target, streams), newRequeue(target, streams), newRetry(target, streams), newSignal(target, streams))
	root.AddCommand(newRsh(target, streams))
	addGroup(root, "Cluster:", newLogin(target, streams), withNoCluster(streams, newLogout), newStatus(target, streams), newNodes(target, streams), newNode(target, streams), newQueues(target, streams),
		newUsage(target, streams), newServer(target, streams), newAgent(target, streams), withNoCluster(streams, newDiscover))
	addGroup(root, "Administration:", newToken(target, streams), newBackup(target, streams), newRestore(target, streams))
	root.AddCommand(newVersion(streams))
	addBuiltInCommands(root)
	addCompletions(root, target)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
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
					return usageError(found, fmt.Sprintf("unknown command %q", rest[0]))
				}
				return err
			}
		case "completion":
			command.RunE = showHelp
		}
	}
}

// withNoCluster builds a command that warns of the flags that name a cluster. They are
// no error, so that an alias or a script can pass them to every command.
func withNoCluster(streams *console.Console, build func(*console.Console) *cobra.Command) *cobra.Command {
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
		return usageError(command, fmt.Sprintf("--%s takes true or false, not %q", invalid.GetFlag().Name, invalid.GetValue()))
	}
	return usageError(command, err.Error())
}

func usageError(command *cobra.Command, message string) error {
	return fmt.Errorf("%s\nUsage: %s\nSee `%s --help`", message, command.UseLine(), command.CommandPath())
}

func showHelp(command *cobra.Command, _ []string) error { return command.Help() }

// onlySubcommands refuses any argument, and says which commands to use instead.
func onlySubcommands(choices string) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) > 0 {
			return usageError(command, fmt.Sprintf("unknown command %q: use %s", arguments[0], choices))
		}
		return nil
	}
}

// between accepts from least to most arguments.
func between(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) < least {
			return usageError(command, "an argument is missing")
		}
		if len(arguments) > most {
			return usageError(command, fmt.Sprintf("unexpected argument %q", arguments[most]))
		}
		return nil
	}
}

func atLeastOne(command *cobra.Command, arguments []string) error {
	return between(1, len(arguments))(command, arguments)
}

// firstChanged returns the name of one of the flags that was given, or "".
func firstChanged(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && name == "" {
			name = flag.Name
		}
	})
	return name
}
