package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

var fingerprintForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([0-9a-f]{64}(` + api.OrSystem + `)?)?$`) })

func checkToken(token api.Token) error {
	if strings.ContainsFunc(string(token), func(character rune) bool { return character <= ' ' || character > '~' }) {
		return errors.New("the token is not valid: a token is one word of ASCII characters")
	}
	if _, fingerprint := token.Split(); !fingerprintForm().MatchString(string(fingerprint)) {
		return errors.New("the token is not valid: what follows its dot is not a CA's fingerprint. Was it copied whole?")
	}
	return nil
}

// trusting returns the TLS settings for one host. A handshake that fails has sent no request.
func trusting(fingerprint api.Fingerprint, host string) *tls.Config {
	if fingerprint == "" {
		return &tls.Config{MinVersion: tls.VersionTLS12}
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		NextProtos:         []string{"h2", "http/1.1", fingerprint.Protocol()},
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it, since only the server has the CA's certificate.
		VerifyConnection:   func(state tls.ConnectionState) error { return verify(state.PeerCertificates, fingerprint, host) },
	}
}

func verify(chain []*x509.Certificate, fingerprint api.Fingerprint, host string) error {
	pinned, orSystem := strings.CutSuffix(string(fingerprint), api.OrSystem)
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	root := slices.IndexFunc(chain, func(certificate *x509.Certificate) bool { return string(api.FingerprintOf(certificate)) == pinned })
	switch {
	case root >= 0:
		options.Roots = x509.NewCertPool()
		options.Roots.AddCert(chain[root])
		if slices.Contains(chain[0].DNSNames, api.OwnName) {
			options.DNSName = api.OwnName
		}
	case !orSystem:
		return errors.New("its certificate is not from the CA that the token names, so nothing was sent: the address or the token is another cluster's, or a proxy is in between. " +
			"If the CA has been replaced, put the fingerprint from an admin's `clusterctl ca status` after the token's dot, or give an agent a new join token")
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("its certificate fails the check, so nothing was sent: %w", err)
	}
	return nil
}

// explainFailure adds the remedy to the failures that a wrong URL or token causes.
func explainFailure(err error) error {
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return errors.New("it does not speak TLS: write http:// for a server on loopback, or start that with --tls")
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && errors.As(unverified.Err, new(x509.UnknownAuthorityError)) {
		return fmt.Errorf("this system does not trust its CA, and no token with that CA's fingerprint was given, so nothing was sent: %w", unverified.Err)
	}
	return err
}
