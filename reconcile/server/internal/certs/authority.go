// Package certs holds what a server shows in a TLS handshake: a certificate from the cluster's own
// CA, or the operator's.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
)

const (
	// skew is how far a client's clock may be from the server's, either way.
	skew = 30 * 24 * time.Hour
	// renewAfter is also how soon a new address of the machine is in its certificate.
	renewAfter = time.Hour
)

// NewAuthority makes a CA. It never expires, since tokens name it: only a rotation replaces it.
func NewAuthority() (store.Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return store.Authority{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "clusterctl CA " + rand.Text()[:8]},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return store.Authority{Certificate: certificate, Key: encoded}, errors.Join(certificateErr, keyErr)
}

// Own is the cluster's CA, and one server's certificate from it. It is safe for concurrent use.
type Own struct {
	authority   *x509.Certificate
	fingerprint api.Fingerprint
	key         crypto.PrivateKey
	names       func() []string
	// started has a monotonic reading.
	started time.Time

	mutex    sync.Mutex
	current  *tls.Certificate
	mintedAt time.Time
}

// NewOwn reads a stored CA. names gives the server's host names and addresses, at each renewal.
func NewOwn(stored store.Authority, names func() []string) (*Own, error) {
	authority, certificateErr := x509.ParseCertificate(stored.Certificate)
	key, keyErr := x509.ParsePKCS8PrivateKey(stored.Key)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return nil, fmt.Errorf("%w: its CA: %w", store.ErrDamaged, err)
	}
	return &Own{authority: authority, fingerprint: api.FingerprintOf(authority), key: key, names: names, started: time.Now()}, nil
}

// Fingerprint is the CA's.
func (o *Own) Fingerprint() api.Fingerprint { return o.fingerprint }

// PEM returns the CA's certificate.
func (o *Own) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: o.authority.Raw})
}

func (o *Own) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(o.authority)
	return pool
}

// steadyNow is what the wall clock would say if it had not been set since the server started.
func (o *Own) steadyNow() time.Time { return o.started.Round(0).Add(time.Since(o.started)) }

// certificate goes by the wall clock, so it also renews one whose clock has been set since. It
// holds at steadyNow as well, since agents that are shut out by a jump of that clock would be lost.
func (o *Own) certificate(now time.Time) (*tls.Certificate, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.current == nil || now.Sub(o.mintedAt).Abs() > renewAfter {
		minted, err := o.mint(now)
		if err != nil {
			return nil, fmt.Errorf("making the server's certificate: %w", err)
		}
		o.current, o.mintedAt = minted, now.Round(0)
	}
	return o.current, nil
}

func (o *Own) mint(now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	times := []time.Time{now, o.steadyNow()}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "clusterctl server"}, DNSNames: []string{api.OwnName},
		NotBefore: slices.MinFunc(times, time.Time.Compare).Add(-skew - renewAfter),
		NotAfter:  slices.MaxFunc(times, time.Time.Compare).Add(skew + renewAfter),
		KeyUsage:  x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range o.names() {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else if IsName(name) {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, o.authority, key.Public(), o.key)
	return &tls.Certificate{Certificate: [][]byte{leaf, o.authority.Raw}, PrivateKey: key}, err
}
