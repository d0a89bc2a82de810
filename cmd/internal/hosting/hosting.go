// Package hosting holds the commands that run a server or an agent, or open a store, in this process.
// Only it imports etcd and gRPC, whose initialisation the other commands can do without: see package early.
package hosting

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/command"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/datadir"
	"github.com/clusterctl/clusterctl/reconcile/server"
)

// Host returns this package's part of the command line.
func Host() command.Host { return command.Host{AddCommands: addCommands, Open: open} }

func addCommands(root *cobra.Command, target *connect.Target, streams *console.Console) {
	command.AddToGroup(root, command.ClusterGroup, newServer(target, streams), newAgent(target, streams), command.WithNoCluster(streams, newDiscover))
	command.AddToGroup(root, command.AdministrationGroup, newBackup(target, streams), newRestore(target, streams))
}

func open(ctx context.Context, store *datadir.Store) (connect.Embedded, error) {
	return server.Start(ctx, server.Options{
		EtcdDir: store.EtcdDir, AdminToken: store.AdminToken, AdminUser: store.AdminUser, Logger: slog.New(slog.DiscardHandler),
	})
}
