//go:build linux

package state

import (
	"crypto/sha256"
	"fmt"
	"os"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
)

// Access is how an agent proves which node it is.
type Access struct {
	// Credential is the token that a server last accepted, with the fingerprint to trust, and
	// Instance the copy of the directory that it was accepted from.
	Credential api.Token         `json:"credential,omitempty"`
	Instance   protocol.Instance `json:"instance,omitempty"`
	// Candidate is a token that was to be enrolled, and may have been.
	Candidate api.Token `json:"candidate,omitempty"`
	// Outdated is of the token that the agent had been started with when it followed a new CA.
	Outdated TokenDigest `json:"outdated,omitempty"`
}

// TokenDigest is the SHA-256 of a whole token, with its fingerprint, in hexadecimal.
type TokenDigest string

// DigestOf returns a token's.
func DigestOf(token api.Token) TokenDigest {
	return TokenDigest(fmt.Sprintf("%x", sha256.Sum256([]byte(token))))
}

// SetAccess saves the agent's access, if it has changed. If that fails, it still holds for this run.
func (d *Directory) SetAccess(access Access) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	if d.Identity.Access == access {
		return nil
	}
	d.Identity.Access = access
	return d.saveIdentity()
}

// SaveAccess is SetAccess that writes in any case, and so can be repeated after a failure.
func (d *Directory) SaveAccess(access Access) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	d.Identity.Access = access
	return d.saveIdentity()
}

// findInstance names what the lock is held on: one file, in one boot.
func (d *Directory) findInstance() (protocol.Instance, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	var lock syscall.Stat_t
	if err := syscall.Stat(d.lock.Path(), &lock); err != nil {
		return "", fmt.Errorf("%s: %w", d.lock.Path(), err)
	}
	digest := sha256.Sum256(fmt.Appendf(boot, " %d %d", lock.Dev, lock.Ino))
	return protocol.Instance(fmt.Sprintf("%x", digest[:16])), nil
}
