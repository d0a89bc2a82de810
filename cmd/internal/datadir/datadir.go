// Package datadir keeps the local data directory: the admin's token, the embedded etcd, the
// agents' state, and the locks that say who uses them.
package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// markerFile is the first file of a new directory, so any other implies it.
	markerFile     = "clusterctl-data"
	ignoreFile     = ".gitignore"
	tokenFile      = "token"
	caFile         = "ca.pem"
	endpointFile   = "endpoint"
	externalFile   = "external-etcd"
	serverLockFile = "server.lock"
	storeLockFile  = "etcd.lock"
	etcdFolder     = "etcd"
	agentFolder    = "agent"
)

// sharedMode is for files that hold no secret. It lets the directory's owner read those that
// a server started with sudo has made.
const sharedMode = 0o644

// Dir is the absolute path of a data directory, which need not exist.
type Dir string

// At returns the data directory at path.
func At(path string) (Dir, error) {
	absolute, err := filepath.Abs(path)
	return Dir(absolute), err
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) has(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

// Create makes the directory if need be. It refuses one that holds something else.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("cannot make the data directory: %w", err)
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return fmt.Errorf("cannot read the data directory: %w", err)
	}
	inUse := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" })
	if inUse && !d.has(markerFile) {
		return fmt.Errorf("%s holds other files and is not a data directory: name a new or empty one with --data-dir", d)
	}
	if err := os.Chmod(string(d), 0o700); err != nil {
		return fmt.Errorf("cannot make the data directory private: %w", err)
	}
	if !d.has(markerFile) {
		if err := os.WriteFile(d.path(markerFile), nil, sharedMode); err != nil {
			return err
		}
	}
	if d.has(ignoreFile) {
		return nil
	}
	return maybe.WriteFile(d.path(ignoreFile), []byte("*\n"), sharedMode)
}

// AgentDir returns where the agent of a node keeps its state. The name must be valid.
func (d Dir) AgentDir(node schema.NodeName) string {
	return filepath.Join(string(d), agentFolder, string(node))
}

// Token returns the admin's token.
func (d Dir) Token() (api.Token, error) {
	content, err := os.ReadFile(d.path(tokenFile))
	if err != nil {
		return "", fmt.Errorf("cannot read the admin's token: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" {
		return "", fmt.Errorf("%s is empty: remove it while no server runs, and a new token is made", d.path(tokenFile))
	}
	return api.Token(token), nil
}

// ensureToken needs the store's lock.
func (d Dir) ensureToken() (api.Token, error) {
	token, err := d.Token()
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = api.NewToken()
	return token, d.writeToken(token)
}

func (d Dir) writeToken(token api.Token) error {
	if err := maybe.WriteFile(d.path(tokenFile), []byte(token+"\n"), 0o600); err != nil {
		return err
	}
	return d.giveToOwner(tokenFile)
}

// RecordCA keeps the certificate of the cluster's CA, and has the admin's token name it. It needs
// the store's lock. It writes only what has changed, so a full disk stops no restart.
func (d Dir) RecordCA(certificate []byte, fingerprint api.Fingerprint) error {
	token, err := d.Token()
	if err == nil && token != token.Trusting(fingerprint) {
		err = d.writeToken(token.Trusting(fingerprint))
	}
	if kept, _ := os.ReadFile(d.path(caFile)); err != nil || bytes.Equal(kept, certificate) {
		return err
	}
	return maybe.WriteFile(d.path(caFile), certificate, sharedMode)
}

// MarkExternal records that the cluster is in an etcd elsewhere.
func (d Dir) MarkExternal() error { return maybe.WriteFile(d.path(externalFile), nil, sharedMode) }

// CheckEmbedded refuses a directory whose cluster is in an etcd elsewhere, since the
// embedded one would pass for that cluster, emptied.
func (d Dir) CheckEmbedded() error {
	if !d.has(externalFile) {
		return nil
	}
	return fmt.Errorf("the cluster of %s is in an external etcd: start its server with `clusterctl server --etcd-endpoints ...`\n"+
		"To use the embedded etcd instead, which holds another cluster, remove the file %s there", d, externalFile)
}
