//go:build linux

package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/clusterctl/clusterctl/schema"
)

// Trial is the attempt with which a node tries whether it can start tasks. No job has its id, and no list holds it.
var Trial schema.AttemptID

// FolderNotes returns the path under which tasks' own folders are noted. It may not exist.
func (d *Directory) FolderNotes() string { return filepath.Join(d.Path, notesFolder) }

// AttemptDir returns the path of an attempt's record and output.
func (d *Directory) AttemptDir(id schema.AttemptID) string {
	return filepath.Join(d.Path, attemptsFolder, id.String())
}

func (d *Directory) openPath(id schema.AttemptID) string {
	return filepath.Join(d.Path, openFolder, id.String())
}

// Claim durably notes that an attempt is about to start, and makes its empty directory. For an
// attempt that was claimed before, the error is fs.ErrExist.
func (d *Directory) Claim(id schema.AttemptID) error {
	if err := d.raiseFormat(); err != nil {
		return err
	}
	if err := os.WriteFile(d.openPath(id), nil, 0o600); err != nil {
		return err
	}
	if err := os.Mkdir(d.AttemptDir(id), 0o700); err != nil {
		return err
	}
	return SyncFolder(filepath.Join(d.Path, openFolder))
}

// Settle notes that an attempt has ended, and that the server no longer asks about it.
func (d *Directory) Settle(id schema.AttemptID) error {
	if err := os.Remove(d.openPath(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// IsSettled reports whether an attempt is surely not open.
func (d *Directory) IsSettled(id schema.AttemptID) bool {
	_, err := os.Lstat(d.openPath(id))
	return errors.Is(err, fs.ErrNotExist)
}

// OpenAttempts returns those that are claimed and not settled.
func (d *Directory) OpenAttempts() ([]schema.AttemptID, error) { return d.list(openFolder) }

// StoredAttempts returns all that have a directory.
func (d *Directory) StoredAttempts() ([]schema.AttemptID, error) { return d.list(attemptsFolder) }

func (d *Directory) list(folder string) ([]schema.AttemptID, error) {
	entries, err := os.ReadDir(filepath.Join(d.Path, folder))
	var ids []schema.AttemptID
	for _, entry := range entries {
		var id schema.AttemptID
		if _, err := fmt.Sscanf(entry.Name(), "%d.%d.%d", &id.Job, &id.Task, &id.Number); err == nil && id.String() == entry.Name() && id != Trial {
			ids = append(ids, id)
		}
	}
	return ids, err
}
