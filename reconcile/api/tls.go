package api

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
)

// OwnName is in every certificate that a cluster's own CA makes for a server. It stands for any
// address of that server. No public CA issues it, since no one can own it.
const OwnName = "server.clusterctl.invalid"

// OrSystem ends the fingerprint of a CA that the system trusts. Any other such CA may take its place.
const OrSystem = "-or-system"

// FingerprintOf returns the fingerprint of a certificate's key.
func FingerprintOf(certificate *x509.Certificate) Fingerprint {
	digest := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Fingerprint(hex.EncodeToString(digest[:]))
}

// Protocol is what a client lists among its ALPN protocols, to tell a server which CA it trusts.
func (f Fingerprint) Protocol() string { return "clusterctl-ca/" + string(f) }
