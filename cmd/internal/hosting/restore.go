package hosting

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/server"
	"github.com/clusterctl/clusterctl/schema"
)

func newRestore(target *connect.Target, streams *console.Console) *cobra.Command {
	var flags etcdFlags
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a cluster from a backup",
		Long: `Put a backup into a data directory, or an external etcd, that holds no cluster. "-" is standard
input. Stop the cluster's old servers first. Tasks that the backup knows run on, and agents stop
those that were placed after it. A restore that was cut off can be run again.`,
		Example: `  clusterctl restore cluster.backup --data-dir /var/lib/clusterctl
  clusterctl restore cluster.backup --etcd-endpoints https://127.0.0.1:2379 --etcd-cacert ca.pem`,
		Args: cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			etcd, err := flags.resolve(command.Flags())
			if err != nil {
				return err
			}
			if err := checkRestoreTarget(command, target, etcd); err != nil {
				return err
			}
			backup, err := readBackup(streams, arguments[0])
			if err != nil {
				return err
			}
			if len(etcd.Endpoints) > 0 {
				err = backup.Restore(command.Context(), "", etcd, localUser())
			} else {
				err = restoreEmbedded(command.Context(), target, streams, backup)
			}
			if err != nil {
				return err
			}
			streams.Notef("Restored %s. Start the servers on it.", describeBackup(backup))
			streams.Notef("What was done since then is undone: a token that was revoked later works again.")
			return nil
		},
	}
	flags.registerAccess(command.Flags())
	return command
}

// localUser names the account that runs this command, or is empty if that has no name.
func localUser() schema.UserName {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return schema.UserName(account.Username)
}

func checkRestoreTarget(command *cobra.Command, target *connect.Target, etcd server.Etcd) error {
	if err := refuseFlags(command, "in a restore, which writes to a data directory or to etcd itself", "server", "token-file"); err != nil {
		return err
	}
	if len(etcd.Endpoints) > 0 {
		return refuseFlags(command, "with --etcd-endpoints", "data-dir")
	}
	target.IgnoreLogin()
	if target.Server() != "" && !command.Flags().Changed("data-dir") {
		return errors.New("CLUSTERCTL_SERVER is set, but a restore does not go through a server: say where it goes with --data-dir or --etcd-endpoints")
	}
	return nil
}

func readBackup(streams *console.Console, path string) (*server.Backup, error) {
	input, name := streams.In, "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		input, name = file, path
	}
	backup, err := server.ReadBackup(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return backup, nil
}

// restoreEmbedded takes a server's post, which it cannot have while one runs.
func restoreEmbedded(ctx context.Context, target *connect.Target, streams *console.Console, backup *server.Backup) error {
	dir, err := target.Dir()
	if err != nil {
		return err
	}
	post, err := dir.TakePost(ctx, func(message string) { streams.Notef("%s", message) })
	if err != nil {
		return err
	}
	if err = dir.CheckEmbedded(); err == nil {
		err = backup.Restore(ctx, post.Store.EtcdDir, server.Etcd{}, localUser())
	}
	return errors.Join(err, post.Leave())
}
