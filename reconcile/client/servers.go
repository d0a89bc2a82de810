package client

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

const (
	idleConnections = 64
	// connectTimeout outlasts a call's patience, and the connection then serves a later call. So a
	// server that a crowd of agents has turned to wastes no handshakes.
	connectTimeout = 15 * time.Second
)

// patience is how long a server may be silent. A connection that has been so for quiet is
// pinged, and reply bounds the wait for that answer, and for a connection.
type patience struct{ quiet, reply time.Duration }

var (
	withOneServer = patience{quiet: 5 * time.Second, reply: 5 * time.Second}
	withSeveral   = patience{quiet: 2500 * time.Millisecond, reply: 2 * time.Second}
)

// servers are a cluster's addresses, and the connections to them.
type servers struct {
	urls   []*url.URL
	locate func() (string, error)
	given  http.RoundTripper
	// turn counts the servers that have been passed over.
	turn      atomic.Uint64
	vacancy   vacancy
	rotations rotations

	// leastPatience is the time.Duration of SetPatience.
	leastPatience atomic.Int64

	mutex      sync.Mutex
	transports map[destination]*http.Transport
}

type destination struct {
	host    string
	trusted api.Fingerprint
	// upgrades says that the connections are for streams, which only HTTP/1 hands over.
	upgrades bool
}

func newServers(options Options) (*servers, error) {
	s := &servers{locate: options.Locate, given: options.Transport, transports: map[destination]*http.Transport{}}
	for text := range strings.SplitSeq(options.Server, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		server, err := s.parse(text)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(s.urls, func(other *url.URL) bool { return *other == *server }) {
			s.urls = append(s.urls, server)
		}
	}
	if len(s.urls) == 0 {
		return nil, notURL(options.Server)
	}
	s.vacancy.notLeading = make([]time.Time, len(s.urls))
	return s, nil
}

func notURL(text string) error {
	return fmt.Errorf("%q is not a server's URL, such as https://head-1:7640 or http://127.0.0.1:7640", text)
}

func (s *servers) parse(text string) (*url.URL, error) {
	server, err := url.Parse(strings.TrimRight(text, "/"))
	switch {
	case strings.Contains(text, "@"):
		return nil, errors.New("a server's URL holds no user or password: the token says who calls")
	case err != nil || server.Hostname() == "" || server.Scheme != "http" && server.Scheme != "https" || strings.ContainsAny(text, "?# "):
		return nil, notURL(text)
	case server.Scheme == "http" && s.given == nil && !isLoopback(server.Hostname()):
		return nil, fmt.Errorf("%s would carry the token unencrypted: beyond loopback, write https://%s", server, server.Host)
	}
	return server, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// present returns the server to call, and the turn to pass if it fails.
func (s *servers) present() (uint64, *url.URL, error) {
	turn := s.turn.Load()
	server := s.urls[s.indexOf(turn)]
	if s.locate == nil {
		return turn, server, nil
	}
	text, err := s.locate()
	if err != nil {
		return turn, nil, &unreachableError{server: server.String(), cause: err, unsent: true}
	}
	server, err = s.parse(text)
	return turn, server, err
}

func (s *servers) indexOf(turn uint64) int { return int(turn % uint64(len(s.urls))) }

// pass moves on by one server, however many calls have failed at it.
func (s *servers) pass(turn uint64) { s.turn.CompareAndSwap(turn, turn+1) }

func (s *servers) patience() patience {
	usual, least := withOneServer, time.Duration(s.leastPatience.Load())
	if len(s.urls) > 1 {
		usual = withSeveral
	}
	return patience{quiet: max(usual.quiet, least), reply: max(usual.reply, least)}
}

// SetPatience lets a server be silent for at least so long before it is pinged, and as long again
// before it is given up. It holds for the clients from WithToken too. A change takes a new connection.
func (c *Client) SetPatience(least time.Duration) {
	s := c.servers
	s.mutex.Lock()
	defer s.mutex.Unlock()
	before := s.patience()
	s.leastPatience.Store(int64(least))
	if s.patience() == before {
		return
	}
	for _, transport := range s.transports {
		transport.CloseIdleConnections()
	}
	clear(s.transports)
}

// roundTrip gives up on a server that is slow to connect. Its error is an *unreachableError.
func (s *servers) roundTrip(request *http.Request, server *url.URL, trusted api.Fingerprint, giveUp func()) (*http.Response, error) {
	var connected, tooSlow atomic.Bool
	wait := s.patience().reply
	timer := time.AfterFunc(wait, func() {
		if s.given == nil && !connected.Load() {
			tooSlow.Store(true)
			giveUp()
		}
	})
	defer timer.Stop()
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := s.transport(server, trusted, request.Header.Get("Upgrade") != "").RoundTrip(request.WithContext(httptrace.WithClientTrace(forSharingDialer(request.Context()), trace)))
	switch {
	case err == nil:
		return response, nil
	case tooSlow.Load():
		return nil, &unreachableError{server: server.String(), cause: fmt.Errorf("no connection within %s", wait), plainlyDown: len(s.urls) == 1, unsent: true}
	default:
		return nil, &unreachableError{server: server.String(), cause: explainFailure(err), plainlyDown: !connected.Load(), unsent: !connected.Load()}
	}
}

func (s *servers) transport(server *url.URL, trusted api.Fingerprint, upgrades bool) http.RoundTripper {
	if s.given != nil {
		return s.given
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key := destination{server.Scheme + "://" + server.Hostname(), trusted, upgrades}
	if s.transports[key] == nil {
		s.transports[key] = s.newTransport(server, trusted, upgrades)
	}
	return s.transports[key]
}

func (s *servers) newTransport(server *url.URL, trusted api.Fingerprint, upgrades bool) *http.Transport {
	wait := s.patience()
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     api.LongPoll,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: wait.quiet, PingTimeout: wait.reply},
	}
	switch {
	case server.Scheme == "https":
		transport.Proxy, transport.ForceAttemptHTTP2 = http.ProxyFromEnvironment, !upgrades
		transport.TLSClientConfig = trusting(trusted, server.Hostname())
		transport.TLSClientConfig.NextProtos = slices.DeleteFunc(transport.TLSClientConfig.NextProtos, func(name string) bool { return upgrades && name == "h2" })
		if !upgrades {
			transport.DialContext = new(sharingDialer).dial
		}
	case len(s.urls) > 1 && !upgrades: // Only HTTP/2 has pings. With nowhere else to go, HTTP/1 suits more proxies.
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	return transport
}
