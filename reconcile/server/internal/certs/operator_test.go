package certs

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// writeFiles returns a file with a certificate and its CA, one with those reversed, and the key's.
// Each starts with a byte order mark, as from an editor on Windows.
func writeFiles(t *testing.T) (chain, reversed, key string) {
	t.Helper()
	authority, authorityErr := NewAuthority()
	own, err := NewOwn(authority, func() []string { return nil })
	if err := errors.Join(authorityErr, err); err != nil {
		t.Fatal(err)
	}
	pair, err := own.mint(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	secret, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := errors.Join(err, os.WriteFile(path, append([]byte("\uFEFF"), content...), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	leaf := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	return write(append(leaf, own.PEM()...)), write(append(own.PEM(), leaf...)), write(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
}

func TestAReversedChainIsExplained(t *testing.T) {
	_, reversed, key := writeFiles(t)
	if _, err := NewOperator(reversed, key, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "comes before its CAs") {
		t.Errorf("the error is %v", err)
	}
}

func TestACertificateThatExpiresInUseIsLoggedOnce(t *testing.T) {
	chain, _, key := writeFiles(t)
	var log strings.Builder
	operator, err := NewOperator(chain, key, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ days, complaints int }{{1, 0}, {40, 1}, {41, 1}} {
		operator.latest(time.Now().AddDate(0, 0, step.days))
		if strings.Count(log.String(), "expired at") != step.complaints {
			t.Errorf("after %d days, the log is %q", step.days, log.String())
		}
	}
}
