// Package cli holds what the commands share about flags, arguments and signals.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/schema"
)

// UsageError is a mistake on the command line, with the usage of the command.
func UsageError(command *cobra.Command, message string) error {
	return fmt.Errorf("%s\nUsage: %s\nSee `%s --help`", message, command.UseLine(), command.CommandPath())
}

// Between accepts from least to most arguments.
func Between(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) < least {
			return UsageError(command, "an argument is missing")
		}
		if len(arguments) > most {
			return UsageError(command, fmt.Sprintf("unexpected argument %q", arguments[most]))
		}
		return nil
	}
}

// NotBoth makes a command refuse two flags together. It takes the command's PreRunE.
func NotBoth(command *cobra.Command, first, second string) {
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if command.Flags().Changed(first) && command.Flags().Changed(second) {
			return UsageError(command, fmt.Sprintf("give --%s or --%s, not both", first, second))
		}
		return nil
	}
}

// FirstChanged returns the name of one of the flags that was given, or "".
func FirstChanged(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && name == "" {
			name = flag.Name
		}
	})
	return name
}

// UntilSignal ends the context at the first SIGINT or SIGTERM. A second kills the process.
func UntilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// SetName returns what sets a flag whose value is a name.
func SetName[Name ~string](target *Name) func(string) error {
	return func(text string) error {
		*target = Name(text)
		return schema.CheckName(text)
	}
}

// MakeAbsolute leaves alone a path that starts with a slash, which is absolute on every node.
func MakeAbsolute(path *string) (err error) {
	if *path != "" && !strings.HasPrefix(*path, "/") {
		*path, err = filepath.Abs(*path)
	}
	return err
}
