package certs

import (
	"cmp"
	"crypto/tls"
	"net"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// peerProtocol, among a client's ALPN protocols, says that it is a server of the cluster and will prove it.
const peerProtocol = "clusterctl-peer"

var hostName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`) })

// IsName reports whether a certificate can hold this host name or address.
func IsName(name string) bool { return hostName().MatchString(name) || net.ParseIP(name) != nil }

// Serving returns a listener's settings. A client that names a CA of the cluster is shown a certificate
// from that. Others are shown operator's, if that is not nil. Otherwise they go by a file of CAs, and
// are shown the old one for as long as it works, so that they have the overlap to update the file.
func Serving(latest func() *Authorities, operator *Operator) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (config *tls.Config, _ error) {
			if ClaimsPeer(hello) {
				config = servingPeers(latest().Current)
			}
			return config, nil
		},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			authorities := latest()
			named := authorities.named(hello)
			if named == nil && operator != nil {
				return operator.latest(time.Now()).certificate, nil
			}
			return cmp.Or(named, authorities.old, authorities.Current).certificate(time.Now())
		},
	}
}

func servingPeers(own *Own) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: own.pool(),
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own.certificate(time.Now()) },
	}
}

// ClaimsPeer reports whether a handshake will succeed only for a server of the cluster.
func ClaimsPeer(hello *tls.ClientHelloInfo) bool {
	return slices.Contains(hello.SupportedProtos, peerProtocol)
}

// IsPeer reports whether a connection to a listener, which may be a plain one, is from a server of the cluster.
func IsPeer(state *tls.ConnectionState) bool { return state != nil && len(state.VerifiedChains) > 0 }

// Forwarding returns the settings with which one server calls another.
func Forwarding(own *Own) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2", peerProtocol},
		ServerName: api.OwnName, RootCAs: own.pool(),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.certificate(time.Now()) },
	}
}
