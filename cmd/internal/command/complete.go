package command

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// completionTimeout is how long a shell may hang on a cluster that does not answer.
const completionTimeout = 3 * time.Second

// completions returns what completes the arguments of each command, and the values of each "command --flag".
// Other arguments complete files, and other flags go by their help.
func completions(target *connect.Target) map[string]cobra.CompletionFunc {
	jobs, liveJobs, nodes := names(target, api.JobNames), names(target, api.LiveJobNames), names(target, api.NodeNames)
	table := map[string]cobra.CompletionFunc{
		"jobs": onlyFirst(jobs), "explain": onlyFirst(jobs), "logs": onlyFirst(jobs), "wait": eachOnce(jobs), "cancel": eachOnce(liveJobs),
		"exec": onlyFirst(liveJobs), "forward": onlyFirst(liveJobs),
		"update": onlyFirst(liveJobs), "requeue": onlyFirst(liveJobs), "retry": onlyFirst(jobs), "update --queue": names(target, api.LeafQueueNames),
		"output": onlyFirst(names(target, api.OutputNames)),
		"nodes":  onlyFirst(nodes), "node clear": onlyFirst(nodes),
		"node drain": eachOnce(nodes), "node resume": eachOnce(nodes), "node remove": eachOnce(nodes),
		"simulate --start": choices("now"),
		"signal":           onlyFirst(liveJobs),
		"import yarn":      cobra.FixedCompletions([]cobra.Completion{"xml"}, cobra.ShellCompDirectiveFilterFileExt),
		"usage --queue":    names(target, api.QueueNames), "usage --job": jobs,
		"usage --by":          listOf(choices(api.UsageKeys()...)),
		"token create --role": choices(api.AdminRole, api.OperatorRole, api.PlannerRole, api.ViewerRole, api.UserRole, api.NodeRole, api.JoinRole),
	}
	for _, command := range []string{"run", "submit"} {
		table[command+" --queue"] = names(target, api.LeafQueueNames)
		table[command+" --pool"] = names(target, api.PoolNames)
		table[command+" --placement"] = listOf(names(target, api.PlacementNames))
		table[command+" --gpu-type"] = listOf(names(target, api.GPUTypeNames))
		table[command+" --gpu-link"] = choices(schema.AnyLink, schema.NVLinkOnly, schema.SameNUMA)
		table[command+" --on-evict"] = choices(schema.Requeue, schema.FailOnEvict)
		table[command+" --on-time-limit"] = choices(schema.FailOnTimeLimit, schema.RequeueOnTimeLimit)
		table[command+" --stop-signal"] = choices(schema.Signals()...)
		table[command+" --on-lost"] = choices(schema.FreezeOnLost, schema.ContinueOnLost)
		table[command+" --restart"] = choices(schema.RestartNever, schema.RestartOnFailure, schema.RestartAlways)
	}
	for _, command := range []string{"jobs", "cancel"} {
		table[command+" --queue"] = names(target, api.QueueNames)
		table[command+" --node"] = nodes
	}
	table["events --job"], table["events --node"] = jobs, nodes
	table["jobs --state"] = listOf(choices(api.JobStates()...))
	table["cancel --state"] = listOf(choices(schema.JobPending, schema.JobRunning))
	for _, command := range []string{"plan", "apply", "rollback", "sync"} {
		table[command+" --fail-on"] = listOf(choices(findings...))
	}
	for _, command := range []string{
		"events", "export", "history", "queues", "rollback", "status", "sync", "usage", "version",
		"token create", "token list", "token revoke", "user disable", "user enable", "user list",
	} {
		table[command] = cobra.NoFileCompletions
	}
	return table
}

// addCompletions panics if the table names a command or a flag that does not exist.
func addCompletions(root *cobra.Command, target *connect.Target) {
	for place, complete := range completions(target) {
		path, flag, isFlag := strings.Cut(place, " --")
		command, _, err := root.Find(strings.Fields(path))
		switch {
		case err == nil && isFlag:
			err = command.RegisterFlagCompletionFunc(flag, complete)
		case err == nil:
			command.ValidArgsFunction = complete
		}
		if err != nil {
			panic(err)
		}
	}
	completeByHelp(root)
}

// completeByHelp offers paths only for the flags whose help asks for one, at command and below.
func completeByHelp(command *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{command.Flags(), command.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			switch placeholder, _ := pflag.UnquoteUsage(flag); {
			case placeholder == "DIRECTORY":
				_ = cobra.MarkFlagDirname(flags, flag.Name) // It fails only for an unknown flag.
			case !slices.Contains([]string{"", "FILE", "PROGRAM", "OTHER_DIR"}, placeholder) && flag.Name != "repo":
				// This fails, and changes nothing, for a flag of the table.
				_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.NoFileCompletions)
			}
		})
	}
	for _, below := range command.Commands() {
		completeByHelp(below)
	}
}

// names asks the cluster, if there is one. A failure offers nothing, and is left for the command itself to report.
func names(target *connect.Target, kind api.NameKind) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		exists, err := target.Exists()
		if exists {
			err = target.Use(ctx, &console.Console{Out: io.Discard, Err: io.Discard}, func(cluster connect.Cluster) (err error) {
				found, err = cluster.Names(ctx, kind, prefix)
				return err
			})
		}
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		// Some shells expand what they are offered.
		return slices.DeleteFunc(found, func(name string) bool { return schema.CheckName(name) != nil }), cobra.ShellCompDirectiveNoFileComp
	}
}

func choices[Word ~string](words ...Word) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, prefix string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, word := range words {
			if strings.HasPrefix(string(word), prefix) {
				found = append(found, string(word))
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, arguments []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(arguments) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, arguments, prefix)
	}
}

func eachOnce(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, arguments []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		found, directive := complete(command, arguments, prefix)
		return slices.DeleteFunc(found, func(name string) bool { return slices.Contains(arguments, name) }), directive
	}
}

// listOf completes the last item of a list with commas.
func listOf(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, list string) ([]cobra.Completion, cobra.ShellCompDirective) {
		earlier := list[:strings.LastIndex(list, ",")+1]
		found, directive := eachOnce(complete)(command, strings.Split(earlier, ","), list[len(earlier):])
		for index, item := range found {
			found[index] = earlier + item
		}
		return found, directive
	}
}
