package server

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// Backup is a backup file that has been read and checked.
type Backup struct {
	TakenAt time.Time
	// Version is the live one, and Jobs counts finished ones too.
	Version     schema.Version
	Jobs, Nodes int
	content     *store.Backup
}

// ReadBackup reads a file to its end, and refuses one that could not be restored whole.
func ReadBackup(file io.Reader) (*Backup, error) {
	content, err := store.DecodeBackup(file)
	if err != nil {
		return nil, err
	}
	state := content.State
	jobs := len(state.Jobs)
	for _, count := range state.Archive.CountByState() {
		jobs += count
	}
	return &Backup{TakenAt: content.TakenAt, Version: state.Live.Number, Jobs: jobs, Nodes: len(state.Nodes), content: content}, nil
}

// Restore puts the cluster into an etcd that holds none, and records who did so. etcdDir and etcd are as in Options.
// After an error no server starts on what it has written, and it may be called again.
func (b *Backup) Restore(ctx context.Context, etcdDir string, etcd Etcd, by schema.UserName) error {
	content, err := b.content.WithAct(time.Now(), store.Event{
		Kind: store.EventKind(api.EventRestore), By: by,
		Message: "the backup of " + b.TakenAt.UTC().Format(time.DateTime) + " UTC, which lacks all later events",
	})
	if err != nil {
		return err
	}
	return store.Restore(ctx, etcd.storeOptions(etcdDir), content)
}

// WriteBackup writes a backup file straight from an external etcd, whether or not servers use it.
func WriteBackup(ctx context.Context, etcd Etcd, file io.Writer) error {
	records, err := store.Open(ctx, etcd.storeOptions(""))
	if err != nil {
		return err
	}
	backup, err := records.Backup(ctx)
	if err = errors.Join(err, records.Close()); err != nil {
		return err
	}
	return backup.Encode(file)
}

// sendBackup reads everything before it sends anything, so that a slow caller holds up no compaction.
func sendBackup(c *call) ([]byte, error) {
	if c.URL.RawQuery != "" {
		return nil, api.Errorf(api.Invalid, "this route has no parameters")
	}
	backup, err := c.server.store.Backup(c.Context())
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewerFormat) {
		return nil, api.Errorf(api.Internal, "%.1000v", err)
	} else if err != nil {
		return nil, api.Errorf(api.Unavailable, "%.1000v", err)
	}
	// A backup is needed most when the leader is stuck, so it does not wait for its event.
	go func() { _ = c.leader.NoteRead(c.server.ctx, c.caller, api.EventBackup, "") }()
	c.writer.Header().Set("Content-Type", "application/octet-stream")
	c.writer.Header().Set("Cache-Control", "no-store")
	_ = backup.Encode(c.writer) // A file that is cut short lacks its checksum.
	return nil, errAnswered
}
