package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/gate"
)

// What a client may hold of a server.
const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 2 * time.Minute
	stallTimeout   = 30 * time.Second

	maxConnections = 32768
	maxHeaderBytes = 16 << 10
	// windowBytes is how much an HTTP/2 client may send ahead of being read.
	windowBytes          = 256 << 10
	maxBodyBytes         = 4 * api.MaxRequestBytes
	maxBodyBytesPerToken = 3 * api.MaxRequestBytes / 2
)

func (s *Server) listen(socket *net.TCPListener) {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	s.http = &http.Server{
		Handler:           s.guard(s.requireTLS(s.refuseOutdatedPeers(s.handler))),
		Protocols:         protocols,
		ConnContext:       gate.ConnContext,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       requestTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: windowBytes, MaxReceiveBufferPerStream: windowBytes / 2,
			WriteByteTimeout: stallTimeout,
		},
		// Anyone can fail a handshake, and must not be able to fill the log.
		ErrorLog: slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelDebug),
	}
	connections := gate.WithinOpenFiles(maxConnections)
	listener := gate.Listen(socket, s.tlsConfig(), gate.Limits{
		Connections: connections, PerToken: connections / 4, Handshakes: max(runtime.GOMAXPROCS(0)/2, 1), FirstByte: headerTimeout,
	})
	s.workers.Go(func() { s.fail(fmt.Errorf("serving %s: %w", s.URL(), s.http.Serve(listener))) })
}

// tlsConfig lets servers use TLS with each other even on a plain port, where anyone else is
// answered as any plain server would.
func (s *Server) tlsConfig() *tls.Config {
	config := certs.Serving(func() *certs.Authorities { return s.trust.Load().Authorities }, s.operator)
	// Clients read an answer whole, so small first records would only cost each new connection more writes.
	config.DynamicRecordSizingDisabled = true
	forPeers := config.GetConfigForClient
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		switch {
		case certs.ClaimsPeer(hello): // It carries many callers, and must not queue behind them.
			return forPeers(hello)
		case s.place.secure:
			return nil, gate.AwaitTurn(hello)
		default:
			_, _ = io.WriteString(hello.Conn, "HTTP/1.0 400 Bad Request\r\n\r\n")
			return nil, errors.New("TLS on a plain port")
		}
	}
	return config
}

func (s *Server) requireTLS(next http.Handler) http.Handler {
	return http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		if s.place.secure && request.TLS == nil {
			s.respond(writer, nil, api.Errorf(api.Invalid, "this server speaks TLS: write https:// in its URL"))
			return
		}
		next.ServeHTTP(writer, request)
	})
}

func (s *Server) guard(next http.Handler) http.Handler {
	guard := gate.Guard{
		Budget: &gate.Budget{Total: maxBodyBytes, PerToken: maxBodyBytesPerToken}, Stall: stallTimeout, Whole: requestTimeout,
		Busy: func(writer http.ResponseWriter, err error) {
			s.respond(writer, nil, api.Errorf(api.Unavailable, "%v", err))
		},
	}
	return http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		terms := gate.Terms{Download: isFor(request, api.BackupRoute)}
		if !isHealthCheck(request) && !isForPageFile(request) {
			terms.Token = string(bearer(request))
		}
		if certs.IsPeer(request.TLS) {
			gate.Vouch(request.Context(), "")
		}
		guard.Serve(writer, request, terms, next)
	})
}

// isFor is for routes with no wildcard.
func isFor(request *http.Request, route api.Route) bool {
	method := request.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	return api.Route(method+" "+request.URL.Path) == route
}

func isHealthCheck(request *http.Request) bool { return isFor(request, api.HealthRoute) }
