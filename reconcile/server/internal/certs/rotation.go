package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
)

// Authorities is the cluster's CA and, during the overlap of a rotation, the old one. It never changes.
type Authorities struct {
	Current *Own
	// old is nil outside an overlap.
	old *Own
	// Replaced is the fingerprint of the CA before Current, also after the overlap. It is empty for the first CA.
	Replaced api.Fingerprint
}

// NewAuthorities reads the stored CAs. names is as for NewOwn.
func NewAuthorities(stored store.Authority, names func() []string) (*Authorities, error) {
	current, err := NewOwn(stored, names)
	if err != nil || stored.Replaced == nil {
		return &Authorities{Current: current}, err
	}
	authorities := &Authorities{Current: current}
	authorities.Replaced, err = FingerprintOf(stored.Replaced.Certificate)
	if err == nil && stored.HasOverlap() {
		authorities.old, err = NewOwn(store.Authority{Certificate: stored.Replaced.Certificate, Key: stored.Replaced.Key}, names)
	}
	return authorities, err
}

// FingerprintOf returns that of a stored CA's certificate.
func FingerprintOf(encoded []byte) (api.Fingerprint, error) {
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return "", fmt.Errorf("%w: its CA: %w", store.ErrDamaged, err)
	}
	return api.FingerprintOf(certificate), nil
}

// PEM returns the certificates that a program must trust to reach the servers now and after the overlap.
func (a *Authorities) PEM() []byte {
	if a.old == nil {
		return a.Current.PEM()
	}
	return append(a.Current.PEM(), a.old.PEM()...)
}

// named returns the CA that a client says it trusts, or nil.
func (a *Authorities) named(hello *tls.ClientHelloInfo) *Own {
	for _, own := range []*Own{a.Current, a.old} {
		if own != nil && slices.Contains(hello.SupportedProtos, own.Fingerprint().Protocol()) {
			return own
		}
	}
	return nil
}

// IsOutdatedPeer reports whether a connection was made by a server under a CA that has been replaced since.
// A server can act as an admin, so the old CA's key gets no overlap in this.
func (a *Authorities) IsOutdatedPeer(state *tls.ConnectionState) bool {
	return IsPeer(state) && !slices.ContainsFunc(state.VerifiedChains[0], a.Current.authority.Equal)
}
