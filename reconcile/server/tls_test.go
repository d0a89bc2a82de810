package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// issued is a certificate of an operator's, with its key.
type issued struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue makes a CA if there is no host, and signs with its own key if there is no parent.
func issue(t *testing.T, parent *issued, hosts ...string) *issued {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, DNSNames: hosts, IsCA: len(hosts) == 0, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if parent == nil {
		parent = &issued{template, key}
	}
	return &issued{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent.Certificate, key.Public(), parent.key))(t)))(t), key}
}

func writeChain(t *testing.T, dir string, chain ...*issued) TLS {
	files := TLS{CertFile: filepath.Join(dir, "chain.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	var text []byte
	for _, link := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link.Raw})...)
	}
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(chain[0].key))(t)})
	expect(t, os.WriteFile(files.CertFile, text, 0o600), nil)
	expect(t, os.WriteFile(files.KeyFile, key, 0o600), nil)
	return files
}

func byName(h *harness) string { return strings.Replace(h.server.URL(), "127.0.0.1", "localhost", 1) }

func statusError(t *testing.T, token api.Token, url string) error {
	return errorOf(dialWith(t, token, url).Status(t.Context()))
}

func TestOwnCertificate(t *testing.T) {
	t.Parallel()
	given := options(t)
	given.Listen, given.TLS = "127.0.0.2:0", TLS{OnLoopback: true, Names: []string{"head.example"}}
	if probe, err := net.Listen("tcp", given.Listen); err != nil || probe.Close() != nil {
		t.Skip("this test needs the address 127.0.0.2")
	}
	h, plain, elsewhere := launch(t, given), launch(t, options(t)), newWire(t)
	token, address := trustingToken(h.server), h.server.place.bound.String()
	elsewhere.leadTo(h.server)
	expect(t, statusError(t, token, "https://"+elsewhere.address), nil)
	expectFailure(t, statusError(t, trustingToken(plain.server), h.server.URL()), "not from the CA that the token names")
	expectFailure(t, statusError(t, adminToken, h.server.URL()), "no token with that CA's fingerprint")
	expectFailure(t, statusError(t, token, "http://"+address), "write https://")
	expectFailure(t, statusError(t, token, "http://"+address+",http://"+elsewhere.address), "write https://")
	expectFailure(t, statusError(t, token, "https://"+plain.server.place.bound.String()), "does not speak TLS")

	// A browser has only the CA's certificate, and perhaps a wrong clock.
	authority, _ := h.server.CA()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	for name, days := range map[string]int{"head.example": -29, "127.0.0.2": 29} {
		clock := func() time.Time { return time.Now().AddDate(0, 0, days) }
		browser := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: name, Time: clock}, DisableKeepAlives: true}
		response, err := browser.RoundTrip(must(http.NewRequest(http.MethodGet, h.server.URL()+"/healthz", nil))(t))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, response.StatusCode, http.StatusOK)
		_ = response.Body.Close()
	}

	expect(t, h.server.Close(), nil)
	expect(t, trustingToken(launch(t, given).server), token)
}

func TestOperatorsCertificate(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	before := launch(t, external)
	earlier := adminToken + "." + api.Token(before.server.fingerprint())
	expect(t, before.server.Close(), nil)

	dir, root := t.TempDir(), issue(t, nil)
	external.TLS = writeChain(t, dir, issue(t, root, "localhost"))
	expectFailure(t, errorOf(Start(t.Context(), external)), "append the CA's certificate")
	writeChain(t, dir, issue(t, root, "localhost"), issue(t, nil))
	expectFailure(t, errorOf(Start(t.Context(), external)), "unknown authority")

	writeChain(t, dir, issue(t, root, "localhost"), root)
	first, second := launch(t, external), launch(t, external)
	expect(t, first.server.fingerprint(), api.FingerprintOf(root.Certificate))
	later := earlier.Trusting(first.server.fingerprint())
	for _, h := range []*harness{first, second} {
		expect(t, statusError(t, earlier, h.server.URL()), nil)
		expect(t, statusError(t, later, byName(h)), nil)
		expectFailure(t, statusError(t, later, h.server.URL()), "127.0.0.1 because")
	}

	// Whoever shows the CA's certificate need not have been issued one by it.
	pretender := &tls.Config{Certificates: []tls.Certificate{pretendTo(t, root)}}
	listener := must(tls.Listen("tcp", "127.0.0.1:0", pretender))(t)
	defer func() { _ = listener.Close() }()
	received := meanwhile(t, func() (int, error) {
		connection, err := listener.Accept()
		if err != nil {
			return 0, err
		}
		count, _ := connection.Read(make([]byte, 1))
		_ = connection.Close()
		return count, nil
	})
	expectFailure(t, statusError(t, later, "https://"+listener.Addr().String()), "nothing was sent")
	expect(t, received(), 0)

	writeChain(t, dir, issue(t, root, "renewed.example"), root)
	eventually(t, "it shows the renewed one", func() bool {
		err := statusError(t, later, byName(first))
		return err != nil && strings.Contains(err.Error(), "valid for renewed.example")
	})
}

func pretendTo(t *testing.T, root *issued) tls.Certificate {
	leaf := issue(t, nil, api.OwnName)
	return tls.Certificate{Certificate: [][]byte{leaf.Raw, root.Raw}, PrivateKey: leaf.key}
}

// A process reads the system's CAs once, so the test runs again in one of its own.
func TestPublicCertificateOutlivesItsIssuer(t *testing.T) {
	t.Parallel()
	const marker = "CLUSTERCTL_TEST_SYSTEM_CA"
	if os.Getenv(marker) == "" {
		dir := t.TempDir()
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), marker+"="+dir, "SSL_CERT_FILE="+filepath.Join(dir, "chain.pem"))
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		return
	}
	root, dir, given := issue(t, nil), t.TempDir(), options(t)
	writeChain(t, os.Getenv(marker), root)
	rotate := func() TLS {
		issuer := issue(t, root)
		return writeChain(t, dir, issue(t, issuer, "localhost"), issuer)
	}
	given.TLS = rotate()
	h := launch(t, given)
	first := h.server.fingerprint()
	rotate()
	eventually(t, "it has the next issuer", func() bool { return h.server.fingerprint() != first })
	expect(t, statusError(t, api.Token(adminToken).Trusting(first), byName(h)), nil)
	expect(t, statusError(t, adminToken, byName(h)), nil)
	expectFailure(t, statusError(t, api.Token(adminToken).Trusting(first), h.server.URL()), "127.0.0.1 because")
	private := api.FingerprintOf(issue(t, nil).Certificate)
	expectFailure(t, statusError(t, api.Token(adminToken).Trusting(private), byName(h)), "not from the CA that the token names")
}

func TestAddressesDerivedFromAWildcard(t *testing.T) {
	machine := must(os.Hostname())(t)
	given := Options{Listen: ":7640", Etcd: Etcd{Endpoints: []string{"http://127.0.0.1:2379"}}}
	place := must(newPlace(&net.TCPAddr{IP: net.IPv6zero, Port: 7640}, given))(t)
	expect(t, place.local().String(), "https://127.0.0.1:7640")
	expect(t, place.advertised.String(), "https://"+machine+":7640")
	if names := place.names(); !slices.Contains(names, machine) || !slices.Contains(names, "127.0.0.1") {
		t.Errorf("the names are %q", names)
	}
}
