package hosting

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/collector"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/agent"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/server"
)

type serverCommand struct {
	target    *connect.Target
	streams   *console.Console
	options   server.Options
	etcd      etcdFlags
	fleetFile string
	withAgent bool
	agent     *agentFlags
}

func newServer(target *connect.Target, streams *console.Console) *cobra.Command {
	s := serverCommand{target: target, streams: streams, agent: newAgentFlags()}
	command := &cobra.Command{
		Use:   "server",
		Short: "Serve the API and schedule jobs",
		Long: `Serve the cluster of the data directory, and schedule its jobs. Once it is ready, the server
writes its URL to the file "endpoint" there, and commands on that directory use it.
That URL is also a web page, which asks for a token.
SIGINT and SIGTERM stop it, and tasks run on. The flags that follow --with-agent need it.`,
		Example: `  clusterctl server --with-agent
  clusterctl server --listen 127.0.0.1:0 --simulated-nodes examples/demo/fleet.csv
  clusterctl server --listen 0.0.0.0:7640
  clusterctl server --listen 0.0.0.0:7640 --etcd-endpoints https://etcd-1:2379,https://etcd-2:2379 --etcd-cacert etcd-ca.pem`,
		Args:              cli.Between(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := s.checkFlags(command); err != nil {
				return err
			}
			ctx, stop := cli.UntilSignal(command.Context())
			defer stop()
			collector.PaceServer(ctx)
			if err := s.run(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.options.Listen, "listen", "127.0.0.1:7640", "the `ADDRESS` to listen on, with TLS unless it is loopback; port 0 picks a free one")
	flags.BoolVar(&s.options.TLS.OnLoopback, "tls", false, "use TLS on loopback too")
	flags.StringVar(&s.options.TLS.CertFile, "tls-cert", "", "a `FILE` with your own certificate, followed by its CAs [one that the server makes]")
	flags.StringVar(&s.options.TLS.KeyFile, "tls-key", "", "the key `FILE` of that certificate")
	flags.StringSliceVar(&s.options.TLS.Names, "tls-name", nil, "another host `NAME` or address for the certificate that the server makes (repeatable)")
	flags.StringVar(&s.options.AdvertiseURL, "advertise-url", "", "the `URL` at which the other servers reach this one [derived from --listen]")
	flags.StringVar(&s.fleetFile, "simulated-nodes", "", "a CSV `FILE` of nodes that take tasks and run nothing")
	s.etcd.register(flags)
	flags.BoolVar(&s.withAgent, "with-agent", false, "make this machine a node too")
	flags.AddFlagSet(s.agent.flags)
	return command
}

func (s *serverCommand) checkFlags(command *cobra.Command) error {
	for _, name := range []string{"server", "token-file"} {
		if command.Flags().Changed(name) {
			return fmt.Errorf("--%s is for commands that call a server. A server takes --listen, and keeps its token in its data directory", name)
		}
	}
	if name := cli.FirstChanged(s.agent.flags); name != "" && !s.withAgent {
		return fmt.Errorf("--%s is a flag of the agent, and needs --with-agent", name)
	}
	if _, _, err := net.SplitHostPort(s.options.Listen); err != nil {
		return fmt.Errorf("--listen takes a host and a port, such as 127.0.0.1:7640, and not %q", s.options.Listen)
	}
	if err := s.checkNetworkFlags(command); err != nil {
		return err
	}
	var err error
	if s.options.Etcd, err = s.etcd.resolve(command.Flags()); err != nil || !command.Flags().Changed("simulated-nodes") {
		return err
	}
	return s.readFleet()
}

func (s *serverCommand) checkNetworkFlags(command *cobra.Command) error {
	flags := command.Flags()
	for _, name := range []string{"tls-cert", "tls-key", "advertise-url"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	switch {
	case flags.Changed("tls") && !s.options.TLS.OnLoopback:
		return errors.New("TLS cannot be turned off: leave --tls out, and a loopback address with no --tls-cert has none")
	case flags.Changed("tls-cert") != flags.Changed("tls-key"):
		return errors.New("--tls-cert and --tls-key go together")
	case flags.Changed("advertise-url") && !flags.Changed("etcd-endpoints"):
		return errors.New("--advertise-url is for servers that share an etcd, and needs --etcd-endpoints")
	default:
		return nil
	}
}

func (s *serverCommand) readFleet() error {
	file, err := os.Open(s.fleetFile)
	if err != nil {
		return fmt.Errorf("--simulated-nodes: %w", err)
	}
	defer func() { _ = file.Close() }()
	s.options.SimulatedNodes, err = table.ReadFleet(s.fleetFile, file)
	return err
}

func (s *serverCommand) run(ctx context.Context) (err error) {
	dir, err := s.target.Dir()
	if err != nil {
		return err
	}
	s.options.Logger = s.streams.Logger()
	var node agent.Options
	if s.withAgent {
		if node, err = s.agent.resolve(dir, s.options.Logger); err != nil {
			return err
		}
	}
	post, err := dir.TakePost(ctx, func(message string) { s.options.Logger.Info(message) })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, post.Leave()) }()
	running, err := s.start(ctx, dir, post.Store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, post.Withdraw(), running.Close()) }()
	if err := dir.RecordCA(running.CA()); err != nil {
		return err
	}
	return s.serve(ctx, running, post, node)
}

func (s *serverCommand) start(ctx context.Context, dir datadir.Dir, store *datadir.Store) (*server.Server, error) {
	s.options.EtcdDir, s.options.AdminToken, s.options.AdminUser = store.EtcdDir, store.AdminToken, store.AdminUser
	s.options.RecordCA = dir.RecordCA
	if len(s.options.Etcd.Endpoints) == 0 {
		if err := dir.CheckEmbedded(); err != nil {
			return nil, err
		}
		return server.Start(ctx, s.options)
	}
	running, err := server.Start(ctx, s.options)
	if err != nil {
		return nil, err
	}
	if err := dir.MarkExternal(); err != nil {
		return nil, errors.Join(err, running.Close())
	}
	return running, nil
}

// awaitAgent is false if ctx ends first. It does not wait on a full store, in which no agent can
// register, and from which commands must still read and back up.
func awaitAgent(ctx context.Context, running *server.Server, ready <-chan struct{}) bool {
	for {
		select {
		case <-ready:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(time.Second):
			if running.IsFull(ctx) {
				return true
			}
		}
	}
}

func (s *serverCommand) logReady(running *server.Server) {
	logger := s.options.Logger.With("url", running.URL())
	if running.AdvertisedURL() != running.URL() {
		logger = logger.With("advertised", running.AdvertisedURL())
	}
	logger.Info("ready")
	go debug.FreeOSMemory() // The embedded etcd has copied its whole database as it started.
	s.options.Logger.Info("the web page takes a token: clusterctl token create --role viewer NAME", "page", running.AdvertisedURL()+"/")
}

// serve returns once the agent, if there is one, has stopped: it says goodbye through the server.
func (s *serverCommand) serve(ctx context.Context, running *server.Server, post *datadir.Post, node agent.Options) (err error) {
	group, ctx := errgroup.WithContext(ctx)
	ready := make(chan struct{})
	if s.withAgent {
		node.BesideServer, node.Ready = true, func() { close(ready) }
		node.HoldsStore = len(s.options.Etcd.Endpoints) == 0
		_, own := running.CA() // The agent has no use for it, but passes it on to its tasks.
		node.Client, err = client.New(client.Options{Server: running.URL(), Token: s.options.AdminToken.Trusting(own), Transport: running.Transport()})
		if err != nil {
			return err
		}
		group.Go(func() error {
			defer console.ExitOnPanic()
			return agent.Run(ctx, node)
		})
	} else {
		close(ready)
	}
	group.Go(func() error {
		if !awaitAgent(ctx, running, ready) {
			return nil
		}
		s.logReady(running)
		if err := post.Publish(running.URL()); err != nil {
			return err
		}
		notifyReady(s.options.Logger, "Serving at "+running.AdvertisedURL())
		return nil
	})
	group.Go(func() error {
		select {
		case err := <-running.Failed():
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}
