// Package server runs clusterctl's API and, while it leads, the scheduler.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/relay"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/simulated"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	headerTimeout   = 10 * time.Second
	requestTimeout  = 2 * time.Minute
	shutdownTimeout = time.Second
)

// Options say how a Server runs.
type Options struct {
	// EtcdDir holds the embedded etcd's data. The caller holds a lock that keeps every other
	// process out of it.
	EtcdDir string
	// Etcd is used instead, if it has endpoints.
	Etcd Etcd
	// Listen is an address on loopback. If it is empty, the server is reached only through
	// Transport and schedules nothing: the mode of a command that finds no server running.
	Listen string
	// AdminToken may do everything, and AdminUser is the name that it acts under.
	AdminToken     api.Token
	AdminUser      schema.UserName
	SimulatedNodes []schema.Node
	// Logger, if nil, discards.
	Logger *slog.Logger
}

// Server is a running server.
type Server struct {
	options Options
	url     string
	store   *store.Store
	handler http.Handler
	http    *http.Server
	// leader is nil while another server leads, or none.
	leader atomic.Pointer[leader.Leader]
	// setback is why the last term or campaign ended, or nil once the server leads or stands by.
	setback atomic.Pointer[error]
	logs    relay.Relay

	// ctx ends when the server closes.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	failed  chan error
	close   func() error
}

// Start returns once the server answers: as the leader, or as one that waits behind a live leader.
// ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.AdminToken == "" {
		return nil, errors.New("a server needs an admin token")
	}
	if options.Listen == "" && len(options.SimulatedNodes) > 0 {
		return nil, errors.New("simulated nodes need a server that listens")
	}
	fleet, err := simulated.NewFleet(options.SimulatedNodes)
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, failed: make(chan error, 1)}
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.handler, s.close = s.newHandler(), sync.OnceValue(s.shutDown)
	if options.Listen == "" {
		err = s.join(ctx, fleet)
	} else {
		err = s.joinAndServe(ctx, fleet)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// joinAndServe listens first, so that an address that is refused or taken changes nothing.
func (s *Server) joinAndServe(ctx context.Context, fleet simulated.Fleet) error {
	listener, err := listen(s.options.Listen)
	if err != nil {
		return err
	}
	if err := s.join(ctx, fleet); err != nil {
		_ = listener.Close()
		return err
	}
	s.url = "http://" + listener.Addr().String()
	s.http = &http.Server{
		Handler:           s.handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       requestTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelWarn),
	}
	s.workers.Go(func() { s.fail(fmt.Errorf("serving %s: %w", s.url, s.http.Serve(listener))) })
	return nil
}

func listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: write a host and a port, such as 127.0.0.1:7640", address)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("cannot listen on %q: an address beyond loopback needs TLS, which is not yet supported; use %s", address, net.JoinHostPort("127.0.0.1", port))
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// URL returns where the server listens, or "" if it does not.
func (s *Server) URL() string { return s.url }

// Transport reaches the server from within its process, whatever host a request names.
func (s *Server) Transport() http.RoundTripper { return transport{s.handler} }

// Failed delivers an error that the server cannot go on after. It must still be closed.
func (s *Server) Failed() <-chan error { return s.failed }

func (s *Server) fail(err error) {
	if s.ctx.Err() != nil {
		return
	}
	select {
	case s.failed <- err:
	default:
	}
}

// Close stops the server, and lets another lead. Tasks run on.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	s.stop()
	if s.http != nil {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			_ = s.http.Close()
		}
	}
	s.workers.Wait()
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}
