package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
)

// TLS says how a server secures its port. Beyond loopback it always does.
type TLS struct {
	// OnLoopback secures a loopback address too, as CertFile does.
	OnLoopback bool
	// CertFile and KeyFile hold the operator's chain and its key, in PEM. They are read again when they change.
	CertFile, KeyFile string
	// Names are more host names and addresses for the certificate that the server makes itself.
	Names []string
}

// place is where a server listens, and how others get there.
type place struct {
	bound  *net.TCPAddr
	secure bool
	// advertised is where the other servers reach this one.
	advertised *url.URL
	given      []string
}

func bind(address string) (*net.TCPListener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: write a host and a port, such as 127.0.0.1:7640", address)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	return net.ListenTCP("tcp", resolved)
}

func newPlace(bound *net.TCPAddr, options Options) (p place, err error) {
	p = place{bound: bound, secure: !bound.IP.IsLoopback() || options.TLS.OnLoopback || options.TLS.CertFile != ""}
	for _, name := range options.TLS.Names {
		if !certs.IsName(name) {
			return p, fmt.Errorf("a certificate cannot hold the name %q: write a host name or an address, with no scheme or port", name)
		}
	}
	if len(options.TLS.Names) > 0 && (!p.secure || options.TLS.CertFile != "") {
		return p, errors.New("--tls-name is for the server's own certificate: it needs --tls or an address beyond loopback, and no --tls-cert")
	}
	switch {
	case options.AdvertiseURL != "":
		p.advertised, err = parseAdvertised(options.AdvertiseURL)
	case bound.IP.IsUnspecified():
		p.advertised = p.at(outwardHost(options.Etcd.Endpoints))
	default:
		p.advertised = p.at(bound.IP.String())
	}
	listenHost, _, _ := net.SplitHostPort(options.Listen)
	p.given = append(slices.Clone(options.TLS.Names), listenHost)
	return p, err
}

func parseAdvertised(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || !certs.IsName(parsed.Hostname()) ||
		*parsed != (url.URL{Scheme: parsed.Scheme, Host: parsed.Host}) {
		return nil, errors.New("--advertise-url takes one URL with a host and a port and no more, such as https://head-1:7640")
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil || port == 0 {
		return nil, fmt.Errorf("--advertise-url %s needs the port at which the other servers reach this one", parsed)
	}
	if net.ParseIP(parsed.Hostname()).IsUnspecified() {
		return nil, fmt.Errorf("--advertise-url %s names no machine: give an address at which the other servers reach this one", parsed)
	}
	return parsed, nil
}

func (p place) at(host string) *url.URL {
	at := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(p.bound.Port))}
	if p.secure {
		at.Scheme = "https"
	}
	return at
}

// local is where this machine reaches the server.
func (p place) local() *url.URL {
	if p.bound.IP.IsUnspecified() {
		return p.at("127.0.0.1")
	}
	return p.at(p.bound.IP.String())
}

// outwardHost returns the address from which this machine reaches etcd, since every server is on
// etcd's network. If etcd is on loopback, it returns the host name.
func outwardHost(endpoints []string) string {
	for _, endpoint := range endpoints {
		if parsed, err := url.Parse(endpoint); err == nil && parsed.Host != "" {
			endpoint = parsed.Host
		}
		probe, err := (&net.Dialer{Timeout: peerTimeout}).Dial("udp", endpoint) // This picks a route, and sends nothing.
		if err != nil {
			continue
		}
		_ = probe.Close()
		if from, ok := probe.LocalAddr().(*net.UDPAddr); ok && from.IP.IsGlobalUnicast() {
			return from.IP.String()
		}
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

// names are those of the server's own certificate.
func (p place) names() []string {
	machine, _ := os.Hostname()
	names := append([]string{"localhost", machine, p.local().Hostname(), p.advertised.Hostname()}, p.given...)
	if p.bound.IP.IsUnspecified() {
		addresses, _ := net.InterfaceAddrs() // Clients with a token need none of them.
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && !network.IP.IsLinkLocalUnicast() {
				names = append(names, network.IP.String())
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return net.ParseIP(name).IsUnspecified() })
}
