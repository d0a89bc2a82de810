package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/cmd/internal/slurm"
	"github.com/clusterctl/clusterctl/reconcile/agent"
	"github.com/clusterctl/clusterctl/schema"
)

func newAgent(target *connect.Target, streams *console.Console) *cobra.Command {
	flags := newAgentFlags()
	command := &cobra.Command{
		Use:   "agent",
		Short: "Make this machine a node",
		Long: `Offer this machine to a server, and run the tasks that it assigns. The agent keeps its state in
agent/NAME of the data directory. SIGINT and SIGTERM stop it: its tasks run on, and it adopts
them when it starts again.

The first start needs a join token, from "token create --role join", or an admin's. The agent then
has a credential of its own, and needs no token any more.`,
		Example: `  clusterctl agent --name second --attribute rack=r2
  clusterctl agent --server https://a:7640,https://b:7640 --token-file join.token --data-dir /var/lib/clusterctl-agent`,
		Args:              cli.Between(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := cli.UntilSignal(command.Context())
			defer stop()
			return runAgent(ctx, target, streams, flags)
		},
	}
	command.Flags().AddFlagSet(flags.flags)
	return command
}

func runAgent(ctx context.Context, target *connect.Target, streams *console.Console, flags *agentFlags) error {
	target.IgnoreLogin()
	dir, err := target.Dir()
	if err != nil {
		return err
	}
	options, err := flags.resolve(dir, streams.Logger())
	if err != nil {
		return err
	}
	cluster, err := target.DialKeepingState(ctx, streams)
	if err != nil {
		return err
	}
	if err := dir.Create(); err != nil {
		return err
	}
	options.Client = cluster.Client
	options.Ready = notifyAgentReady(options.Logger, serverPatience)
	return agent.Run(ctx, options)
}

// agentFlags are the flags of agent, which server --with-agent takes too.
type agentFlags struct {
	flags   *pflag.FlagSet
	options agent.Options
	sources providerFlags
}

func newAgentFlags() *agentFlags {
	a := &agentFlags{flags: pflag.NewFlagSet("agent", pflag.ContinueOnError)}
	a.sources.register(a.flags, &a.options)
	a.flags.StringVar((*string)(&a.options.DefaultUser), "default-user", "", "the `USER` that a root agent runs a job as when it names none [nobody]")
	a.flags.BoolVar(&a.options.AllowRoot, "allow-root", false, "let jobs run as root and as other system accounts")
	a.flags.StringVar(&a.options.WorkDir, "work-dir", "", "the `DIRECTORY` for the folders of tasks that name no workdir "+
		"[/var/lib/clusterctl-work for root, else ~/.local/state/clusterctl/work]")
	a.flags.Func("keep-folders", "delete a task's own folder, with its files, this `DURATION` after its end [never]", a.setKeepFolders)
	a.flags.Func("prolog", "a `PROGRAM` to run before each task: if it fails, the task goes elsewhere", setHook(&a.options.Prolog))
	a.flags.Func("epilog", "a `PROGRAM` to run after each task, before its room is handed on", setHook(&a.options.Epilog))
	a.flags.Func("hook-timeout", "the `DURATION` that a prolog or an epilog may take [1m]", setTimeout(&a.options.HookTimeout))
	a.flags.StringVar(&a.options.Images.Dir, "image-dir", "", "the `DIRECTORY`, on a local disk, for images and what containers write [the agent's]")
	a.flags.Func("image-cache-size", "drop the images that were used longest ago beyond this `SIZE` [a quarter of their disk]", a.setImageCacheSize)
	a.flags.Func("pull-timeout", "give up a pull that makes no progress for this `DURATION` [2m]", setTimeout(&a.options.Images.PullTimeout))
	a.flags.StringVar(&a.options.Images.AuthFile, "registry-auth", "", "a `FILE` like Docker's config.json, with credentials for every user of this node")
	a.flags.StringArrayVar(&a.options.Images.PlainHTTP, "plain-http-registry", nil, "reach the registry at `HOST[:PORT]` without TLS (repeatable)")
	a.flags.StringArrayVar(&a.options.Images.CDIDirs, "cdi-dir", nil, "a `DIRECTORY` of CDI specs, of which later ones win (repeatable) [/etc/cdi, /var/run/cdi]")
	return a
}

func (a *agentFlags) setImageCacheSize(text string) (err error) {
	a.options.Images.CacheSize, err = schema.Memory.Parse(text)
	if err == nil && a.options.Images.CacheSize <= 0 {
		return errors.New("it must be above 0")
	}
	return err
}

func setTimeout(target *time.Duration) func(string) error {
	return func(text string) error {
		timeout, err := schema.ParseDuration(text)
		if err == nil && timeout <= 0 {
			return errors.New("it must be above 0")
		}
		*target = time.Duration(timeout)
		return err
	}
}

func (a *agentFlags) setKeepFolders(text string) error {
	keep, err := schema.ParseDuration(text)
	if err == nil && keep <= 0 {
		return errors.New("it must be above 0: leave it out to keep the folders")
	}
	a.options.KeepFolders = time.Duration(keep)
	return err
}

// resolve returns the agent's options, all but its client.
func (a *agentFlags) resolve(dir datadir.Dir, logger *slog.Logger) (agent.Options, error) {
	options := a.options
	if options.HookTimeout != 0 && options.Prolog == "" && options.Epilog == "" {
		return options, errors.New("--hook-timeout needs --prolog or --epilog")
	}
	if options.Name == "" {
		name, err := os.Hostname()
		if err = cmp.Or(err, schema.CheckName(name)); err != nil {
			return options, fmt.Errorf("the host name cannot name this node, so pass --name: %w", err)
		}
		options.Name = schema.NodeName(name)
	}
	options.Dir, options.Logger, options.Aliases = dir.AgentDir(options.Name), logger, slurm.Commands()
	var err error
	if options.Providers, err = a.sources.providers(); err != nil {
		return options, err
	}
	err = errors.Join(cli.MakeAbsolute(&options.WorkDir), cli.MakeAbsolute(&options.Images.Dir), cli.MakeAbsolute(&options.Images.AuthFile))
	return options, err
}
