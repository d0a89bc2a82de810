//go:build linux

// Package state is an agent's directory:
//
//	agent.json     its format version, identity and credential
//	faults.json    the faults of GPUs, until they are cleared
//	providers.json the attributes and devices that each provider last had
//	clock          the clock by which attempts age
//	lock           held by the agent that uses it
//	open/ID        an empty file for each attempt, from before its start until the server has its end
//	attempts/ID/   each attempt's record and output, until they expire
//	folders/NAME/  the record of each task's own folder that is to be deleted by age
//
// An agent that starts reads only open, so old attempts cost it nothing.
package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// A format covers all that is in the directory, and the pipes to supervisors. A directory has the
// lowest one that describes it, so that an upgrade can be undone until a task has started.
const (
	firstFormat = 1
	// newestFormat has tasks with leases, which an agent that knows only the first would not renew.
	newestFormat = 2
)

const (
	identityFile   = "agent.json"
	openFolder     = "open"
	attemptsFolder = "attempts"
	notesFolder    = "folders"
	// lockWait lets a killed agent finish dying.
	lockWait = 500 * time.Millisecond
)

// Identity is what an agent remembers of itself.
type Identity struct {
	Format  int              `json:"format"`
	Agent   protocol.AgentID `json:"agent"`
	Node    schema.NodeName  `json:"node"`
	Cluster api.ClusterID    `json:"cluster,omitempty"`
	// FirstSequence is where the reports of the agent's latest run began.
	FirstSequence uint64 `json:"first_sequence"`
	Access
}

// Directory is a locked agent's directory. Its methods on attempts are safe for concurrent use.
type Directory struct {
	Path     string
	Identity Identity
	// Instance is another after a reboot, and in a copy of the directory.
	Instance protocol.Instance
	lock     *flock.Flock
	// saving is held while Identity is changed and stored.
	saving sync.Mutex
}

// Open locks the directory at path for a new run of the node's agent, and makes it if need be.
func Open(path string, node schema.NodeName) (*Directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Directory{Path: path, lock: flock.New(filepath.Join(path, "lock"))}
	// A newer format must be refused before even the lock is made.
	if err := d.readIdentity(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err := d.lock.TryLockContext(ctx, lockWait/25); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another agent is using %s: stop it, or give this one another directory", path)
	} else if err != nil {
		return nil, err
	}
	if err := d.beginRun(node); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close lets another agent have the directory.
func (d *Directory) Close() error { return d.lock.Unlock() }

func (d *Directory) readIdentity() error {
	path := filepath.Join(d.Path, identityFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// A field whose type has changed does not keep the format from being read.
	err = json.Unmarshal(content, &d.Identity)
	if d.Identity.Format > newestFormat {
		return fmt.Errorf("%s has format %d, and this clusterctl knows only up to %d: use a newer one", d.Path, d.Identity.Format, newestFormat)
	}
	if err != nil || d.Identity.Agent == "" {
		return fmt.Errorf("%s is damaged: restore it, or give the agent another directory", path)
	}
	return nil
}

func (d *Directory) beginRun(node schema.NodeName) error {
	if err := d.readIdentity(); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(d.Path, 0o700),
		os.MkdirAll(filepath.Join(d.Path, openFolder), 0o700), os.MkdirAll(filepath.Join(d.Path, attemptsFolder), 0o700)); err != nil {
		return err
	}
	open, err := d.OpenAttempts()
	if err != nil {
		return err
	}
	if d.Instance, err = d.findInstance(); err != nil {
		return err
	}
	earlier := d.Identity
	if earlier.Agent == "" {
		d.Identity.Agent = protocol.AgentID(rand.Text())
	} else if earlier.Node != node && len(open) > 0 {
		return fmt.Errorf("%s holds tasks of the node %s, which would be stopped as strays of %s: keep the name with --name %[2]s", d.Path, earlier.Node, node)
	}
	if earlier.Node != node { // A credential speaks for one name.
		d.Identity.Access = Access{}
	}
	d.Identity.Format, d.Identity.Node = max(earlier.Format, firstFormat), node
	// The stored number keeps sequences rising if the clock is set back, and the clock does if the disk is full.
	const reportsPerRun = 1 << 32
	d.Identity.FirstSequence = max(earlier.FirstSequence+reportsPerRun, uint64(max(0, time.Now().UnixNano())))
	err = d.saveIdentity()
	if errors.Is(err, syscall.ENOSPC) && earlier.Node == node {
		return nil
	}
	return err
}

// Join ties the directory to a cluster for good.
func (d *Directory) Join(cluster api.ClusterID) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	d.Identity.Cluster = cluster
	return d.saveIdentity()
}

// raiseFormat durably gives the directory the newest format.
func (d *Directory) raiseFormat() error {
	d.saving.Lock()
	defer d.saving.Unlock()
	earlier := d.Identity.Format
	if earlier == newestFormat {
		return nil
	}
	d.Identity.Format = newestFormat
	err := d.saveIdentity()
	if err != nil {
		d.Identity.Format = earlier
	}
	return err
}

func (d *Directory) saveIdentity() error {
	content, err := json.Marshal(d.Identity)
	if err != nil {
		return err
	}
	return d.replace(identityFile, content)
}

// replace writes a file whole and durably.
func (d *Directory) replace(name string, content []byte) error {
	if err := renameio.WriteFile(filepath.Join(d.Path, name), content, 0o600, renameio.WithTempDir(d.Path)); err != nil {
		return err
	}
	return SyncFolder(d.Path)
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
