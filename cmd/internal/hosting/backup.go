package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/server"
)

type backupCommand struct {
	target  *connect.Target
	streams *console.Console
	etcd    server.Etcd
}

func newBackup(target *connect.Target, streams *console.Console) *cobra.Command {
	b := backupCommand{target: target, streams: streams}
	var etcd etcdFlags
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the whole cluster to a file",
		Long: `Save the cluster as it is at one moment: versions, jobs, nodes, tokens and the CA. FILE is
replaced only by a backup that has been read back and checked, and "-" is standard output.
It needs an admin's token, or --etcd-endpoints. The file holds secrets, and is not encrypted.`,
		Example: `  clusterctl backup cluster.backup
  clusterctl backup - | gzip > cluster.backup.gz
  clusterctl backup cluster.backup --etcd-endpoints https://127.0.0.1:2379 --etcd-cacert ca.pem`,
		Args: cli.Between(1, 1),
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if b.etcd, err = etcd.resolve(command.Flags()); err != nil {
				return err
			}
			if len(b.etcd.Endpoints) > 0 {
				err = refuseFlags(command, "with --etcd-endpoints", "server", "token-file", "data-dir")
			}
			if err != nil {
				return err
			}
			ctx, stop := cli.UntilSignal(command.Context())
			defer stop()
			return b.run(ctx, arguments[0])
		},
	}
	etcd.registerAccess(command.Flags())
	return command
}

func refuseFlags(command *cobra.Command, when string, names ...string) error {
	for _, name := range names {
		if command.Flags().Changed(name) {
			return cli.UsageError(command, fmt.Sprintf("--%s has no use %s", name, when))
		}
	}
	return nil
}

func (b *backupCommand) run(ctx context.Context, path string) error {
	save := b.saveFile
	if path == "-" {
		save = b.print
	}
	backup, err := save(ctx, path)
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	b.streams.Notef("Backed up %s.", describeBackup(backup))
	return nil
}

func describeBackup(backup *server.Backup) string {
	return fmt.Sprintf("version %d with %s and %s, as of %s", backup.Version,
		render.Count(backup.Jobs, "job"), render.Count(backup.Nodes, "node"), backup.TakenAt.UTC().Format(time.DateTime+" MST"))
}

func (b *backupCommand) fetch(ctx context.Context, file io.Writer) error {
	if len(b.etcd.Endpoints) > 0 {
		return server.WriteBackup(ctx, b.etcd, file)
	}
	return b.target.Use(ctx, b.streams, func(cluster connect.Cluster) error { return cluster.Backup(ctx, file) })
}

// print checks the backup as it passes.
func (b *backupCommand) print(ctx context.Context, _ string) (*server.Backup, error) {
	if file, isFile := b.streams.Out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return nil, errors.New("a backup is not text: send it to a file or a pipe")
	}
	reader, writer := io.Pipe()
	fetched := make(chan struct{})
	go func() {
		defer console.ExitOnPanic()
		defer close(fetched)
		_ = writer.CloseWithError(b.fetch(ctx, writer))
	}()
	backup, err := server.ReadBackup(io.TeeReader(reader, b.streams.Out))
	_ = reader.Close()
	<-fetched
	return backup, err
}

func (b *backupCommand) saveFile(ctx context.Context, path string) (*server.Backup, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a plain file: name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".clusterctl-backup-*")
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	backup, err := b.fill(ctx, file)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // Not every system can sync a folder.
	}
	return backup, nil
}

func (b *backupCommand) fill(ctx context.Context, file *os.File) (*server.Backup, error) {
	if err := b.fetch(ctx, file); err != nil {
		return nil, err
	}
	_, err := file.Seek(0, io.SeekStart)
	if err = errors.Join(err, file.Sync()); err != nil {
		return nil, err
	}
	return server.ReadBackup(file)
}
