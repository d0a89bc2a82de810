// Package server runs clusterctl's API and, while it leads, the scheduler.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/relay"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/simulated"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/web"
	"github.com/clusterctl/clusterctl/schema"
)

const shutdownTimeout = time.Second

// Options say how a Server runs.
type Options struct {
	// EtcdDir holds the embedded etcd's data. The caller holds a lock that keeps every other
	// process out of it.
	EtcdDir string
	// Etcd is used instead, if it has endpoints.
	Etcd Etcd
	// Listen is a host and a port. If it is empty, the server is reached only through
	// Transport and schedules nothing: the mode of a command that finds no server running.
	Listen string
	TLS    TLS
	// AdvertiseURL is where the other servers reach this one. If it is empty, it is derived from Listen.
	AdvertiseURL string
	// AdminToken may do everything, and AdminUser is the name that it acts under.
	AdminToken     api.Token
	AdminUser      schema.UserName
	SimulatedNodes []schema.Node
	// RecordCA, if not nil, is called with the results of Server.CA whenever those have changed.
	RecordCA func(certificates []byte, newest api.Fingerprint) error
	// Logger, if nil, discards.
	Logger *slog.Logger
}

// Server is a running server.
type Server struct {
	options Options
	// place is zero for a server that does not listen.
	place   place
	store   *store.Store
	handler http.Handler
	http    *http.Server
	trust   atomic.Pointer[trust]
	// adopting is held while trust changes, and rereading joins the reads of the CA from etcd.
	adopting  sync.Mutex
	rereading singleflight.Group
	// operator is nil unless the operator has given a certificate.
	operator *certs.Operator
	reign    atomic.Pointer[reign]
	// held counts the requests that wait for a leader.
	held atomic.Int64
	// leader is nil while another server leads, or none.
	leader atomic.Pointer[leader.Leader]
	// isElected is set from before a term's first look at the nodes until its end.
	isElected atomic.Bool
	// isLast says that the server is stopping, and that no other can take over.
	isLast atomic.Bool
	// setback is why the last term or campaign ended, or nil once the server leads or stands by.
	setback atomic.Pointer[error]
	logs    relay.Relay
	streams relay.Streams
	page    web.Cache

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
	if secret, _ := options.AdminToken.Split(); secret == "" {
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
	s.beginReign(nil)
	s.handler, s.close = s.towardLeader(s.newHandler()), sync.OnceValue(s.shutDown)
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
func (s *Server) joinAndServe(ctx context.Context, fleet simulated.Fleet) (err error) {
	if files := s.options.TLS; files.CertFile != "" || files.KeyFile != "" {
		if s.operator, err = certs.NewOperator(files.CertFile, files.KeyFile, s.options.Logger); err != nil {
			return err
		}
	}
	socket, err := bind(s.options.Listen)
	if err != nil {
		return err
	}
	bound, _ := socket.Addr().(*net.TCPAddr)
	if s.place, err = newPlace(bound, s.options); err == nil {
		err = s.join(ctx, fleet)
	}
	if err != nil {
		_ = socket.Close()
		return err
	}
	s.listen(socket)
	return nil
}

// URL returns where this machine reaches the server, or "" if it does not listen.
func (s *Server) URL() string {
	if s.place.bound == nil {
		return ""
	}
	return s.place.local().String()
}

// AdvertisedURL returns where other machines reach the server, or "" if it does not listen.
func (s *Server) AdvertisedURL() string {
	if s.place.bound == nil {
		return ""
	}
	return s.place.advertised.String()
}

// IsFull reports whether the store refuses changes for lack of room.
func (s *Server) IsFull(ctx context.Context) bool {
	return errors.Is(s.store.CheckRoom(ctx), store.ErrNoSpace)
}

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
	s.noteIfLast()
	s.stop()
	if s.http != nil {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if s.http.Shutdown(ctx) != nil {
			_ = s.http.Close()
		}
	}
	s.workers.Wait()
	if now := s.trust.Load(); now != nil {
		now.closeIdleConnections()
	}
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}
