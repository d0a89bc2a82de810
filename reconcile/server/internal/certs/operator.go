package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// rereadAfter keeps a crowd of handshakes from reading the files for each.
const rereadAfter = time.Second

// Operator is a certificate in files that something else renews. It is safe for concurrent use.
type Operator struct {
	certFile, keyFile string
	logger            *slog.Logger

	mutex   sync.Mutex
	current chain
	readAt  time.Time
	// complaint is why the files were last refused, so that it is logged once.
	complaint string
}

type chain struct {
	certificate *tls.Certificate
	fingerprint api.Fingerprint
}

// NewOperator reads the files for the first time.
func NewOperator(certFile, keyFile string, logger *slog.Logger) (*Operator, error) {
	o := &Operator{certFile: certFile, keyFile: keyFile, logger: logger, readAt: time.Now()}
	return o, o.read(o.readAt)
}

// Fingerprint is that of the last certificate in the file.
func (o *Operator) Fingerprint() api.Fingerprint { return o.latest(time.Now()).fingerprint }

// latest keeps the last good chain while the files are bad, as they are in the middle of a renewal.
func (o *Operator) latest(now time.Time) chain {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if now.Sub(o.readAt) < rereadAfter {
		return o.current
	}
	o.readAt = now
	if err := o.read(now); err == nil {
		o.complaint = ""
	} else if err.Error() != o.complaint {
		o.complaint = err.Error()
		o.logger.Warn("showing the earlier certificate", "error", err)
	}
	return o.current
}

func (o *Operator) read(now time.Time) error {
	certificates, certificatesErr := readText(o.certFile)
	key, keyErr := readText(o.keyFile)
	if err := cmp.Or(certificatesErr, keyErr); err != nil {
		return fmt.Errorf("cannot read the certificate or its key: %w", err)
	}
	pair, err := tls.X509KeyPair(certificates, key)
	if err != nil {
		return fmt.Errorf("cannot use the certificate %s with the key %s: %w "+
			"(both are PEM, the server's certificate comes before its CAs, and the key has no passphrase)", o.certFile, o.keyFile, err)
	}
	if end := pair.Leaf.NotAfter; now.After(end) {
		return fmt.Errorf("the certificate %s expired at %s, so clients refuse it: renew it", o.certFile, end.Format(time.RFC3339))
	}
	if o.current.certificate != nil && slices.EqualFunc(pair.Certificate, o.current.certificate.Certificate, bytes.Equal) {
		return nil
	}
	fingerprint, err := judge(pair.Certificate)
	if err != nil {
		return fmt.Errorf("cannot use the certificate %s: %w", o.certFile, err)
	}
	if earlier := o.current.fingerprint; earlier != "" && earlier != fingerprint && (!isPublic(earlier) || !isPublic(fingerprint)) {
		o.logger.Warn("the renewed certificate is from another CA; tokens that name the earlier one no longer trust this server", "file", o.certFile)
	}
	o.current = chain{&pair, fingerprint}
	return nil
}

// readText drops a byte order mark, behind which PEM's first block would be skipped.
func readText(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	return content, err
}

func isPublic(fingerprint api.Fingerprint) bool {
	return strings.HasSuffix(string(fingerprint), api.OrSystem)
}

// judge returns the fingerprint by which clients can trust a chain.
func judge(encoded [][]byte) (api.Fingerprint, error) {
	certificates, err := x509.ParseCertificates(slices.Concat(encoded...))
	if err != nil {
		return "", err
	}
	leaf, last := certificates[0], certificates[len(certificates)-1]
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
		return "", errors.New("it names no host: it needs a subjectAltName")
	}
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	for _, certificate := range certificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err == nil {
		return api.FingerprintOf(last) + api.OrSystem, nil
	}
	options.Roots = x509.NewCertPool()
	options.Roots.AddCert(last)
	if _, err := leaf.Verify(options); err != nil {
		return "", err
	}
	if last == leaf && !bytes.Equal(leaf.RawIssuer, leaf.RawSubject) {
		return "", errors.New("this system does not trust its CA, so tokens must name that: append the CA's certificate to the file")
	}
	return api.FingerprintOf(last), nil
}
