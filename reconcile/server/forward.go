package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
)

const (
	// holdTimeout is how long a request waits for a leader: a lease's time, and that to load.
	holdTimeout = 5 * time.Second
	maxHeld     = 32768
	redialPause = time.Second
	// peerTimeout is how long the leader may take to connect, or to answer a ping.
	peerTimeout = 2 * time.Second
)

// reign is a time in which a server's view of who leads stays the same.
type reign struct {
	// other is the leader, if that is another server which listens.
	other *store.Leader
	// over ends with the reign.
	over context.Context
	end  context.CancelFunc
	// outage is nil unless the last try at connecting to other has failed.
	outage atomic.Pointer[outage]
}

type outage struct {
	since, lastTry time.Time
	refusal        error
}

// recentFailure spares the thousands of requests that a leader's death sets off a dial each.
func (r *reign) recentFailure() error {
	if down := r.outage.Load(); down != nil && time.Since(down.lastTry) < redialPause/2 {
		return down.refusal
	}
	return nil
}

// noteFailure reports whether an outage has begun.
func (r *reign) noteFailure(refusal error) bool {
	last, next := r.outage.Load(), &outage{since: time.Now(), lastTry: time.Now(), refusal: refusal}
	if last != nil {
		next.since = last.since
	}
	return r.outage.CompareAndSwap(last, next) && last == nil
}

// beginReign ends the requests that were forwarded to the last leader, and wakes those that are held.
func (s *Server) beginReign(other *store.Leader) {
	next := &reign{other: other}
	next.over, next.end = context.WithCancel(s.ctx)
	if last := s.reign.Swap(next); last != nil {
		last.end()
	}
}

func newPeerTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: peerTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: peerTimeout,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		// Each carries 250 requests. With no bound, every request that an election held would dial.
		MaxConnsPerHost: 256,
		IdleConnTimeout: api.LongPoll,
		HTTP2:           &http.HTTP2Config{SendPingTimeout: peerTimeout, PingTimeout: peerTimeout, MaxReceiveBufferPerStream: windowBytes},
	}
}

// newStreamTransport is for streams, which each take a connection of HTTP/1 for themselves.
func newStreamTransport(config *tls.Config) *http.Transport {
	config.NextProtos[slices.Index(config.NextProtos, "h2")] = "http/1.1"
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: peerTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: peerTimeout,
		DisableCompression:  true,
		IdleConnTimeout:     api.LongPoll,
	}
}

// towardLeader has local answer on the leader, and also wherever the answer can only be a refusal.
func (s *Server) towardLeader(local http.Handler) http.Handler {
	return http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		isCheck, arrived := isHealthCheck(request), time.Now()
		for {
			now := s.reign.Load()
			var failure error
			switch {
			case s.leader.Load() != nil, s.ctx.Err() != nil, bearer(request) == "" && !isCheck, isForPageFile(request),
				now.other == nil && (isCheck || s.setback.Load() != nil):
				local.ServeHTTP(writer, request)
				return
			case now.other == nil:
				failure = s.whyNotLeading()
			case certs.IsPeer(request.TLS):
				s.respond(writer, nil, misdirected(request, now.other))
				return
			default:
				if failure = s.forward(writer, request, now); failure == nil {
					return
				}
			}
			if s.setback.Load() != nil { // It would not hear of the next leader.
				s.respond(writer, nil, s.whyNotLeading())
				return
			}
			if isCheck || !s.hold(request.Context(), now, arrived) {
				s.respond(writer, nil, failure)
				return
			}
		}
	})
}

// hold waits until a request is worth another try. It does not once the leader has long been out of reach.
func (s *Server) hold(ctx context.Context, now *reign, since time.Time) bool {
	if down := now.outage.Load(); down != nil && down.since.Before(since) && now.over.Err() == nil {
		since = down.since
	}
	left := holdTimeout - time.Since(since)
	defer s.held.Add(-1)
	if s.held.Add(1) > maxHeld || left <= 0 {
		return false
	}
	select {
	case <-now.over.Done():
	case <-time.After(min(left, redialPause)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// misdirected answers a request that has been forwarded once, and so goes no further.
func misdirected(request *http.Request, leader *store.Leader) error {
	if request.Header.Get(termHeader) != strconv.FormatInt(leader.Term, 10) {
		return api.Errorf(api.Unavailable, "the leader has changed")
	}
	return api.Errorf(api.Unavailable, "the leader advertises %s, but a server that does not lead answers there: give each server its own --advertise-url", leader.URL)
}

// forward returns an error if it has neither sent nor answered the request.
func (s *Server) forward(writer http.ResponseWriter, request *http.Request, now *reign) error {
	if refusal := now.recentFailure(); refusal != nil && !isHealthCheck(request) {
		return refusal
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer context.AfterFunc(now.over, cancel)()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	response, err := s.send(ctx, request, now.other)
	switch {
	case err == nil && response.StatusCode == http.StatusSwitchingProtocols:
		leader, _ := response.Body.(io.ReadWriteCloser)
		if err := spliceCaller(ctx, writer, response.Header.Get(api.AttemptHeader), leader); !errors.Is(err, errAnswered) {
			s.respond(writer, nil, err)
		}
	case err == nil:
		defer func() { _ = response.Body.Close() }()
		now.outage.Store(nil)
		s.catchUpWith(response.Header)
		if isLeaveToScrape(request, response) {
			s.sendStandbyMetrics(writer, request)
			break
		}
		if api.Vacancy(response.Header.Get(api.VacancyHeader)) == api.NoLeader {
			response.Header.Del(api.VacancyHeader) // Each server speaks for itself.
			s.sayVacancy(writer.Header())
		}
		maps.Copy(writer.Header(), response.Header)
		writer.WriteHeader(response.StatusCode)
		if _, err := io.Copy(writer, response.Body); err != nil {
			panic(http.ErrAbortHandler) // Only a broken stream tells the caller that the answer is not whole.
		}
	case !connected.Load():
		if _, isOtherCA := errors.AsType[*tls.CertificateVerificationError](err); isOtherCA {
			s.rereadAuthority()
		}
		refusal := api.Errorf(api.Unavailable, "this server cannot reach the leader at %s (if that is running, check its --advertise-url): %.300v", now.other.URL, err)
		if ctx.Err() == nil && now.noteFailure(refusal) {
			s.options.Logger.Warn("cannot reach the leader; if it is running, check its --advertise-url", "url", now.other.URL, "error", err)
		}
		return refusal
	case s.ctx.Err() != nil:
		s.respond(writer, nil, api.Errorf(api.Unavailable, "this server is stopping, and the request may or may not have taken effect"))
	default:
		if now.over.Err() != nil {
			err = errors.New("it no longer leads")
		}
		// The caller may as well stay: its next try is held for the next leader, and needs no new handshake.
		if s.setback.Load() == nil {
			writer.Header().Set("Retry-After", "0")
		}
		s.respond(writer, nil, api.Errorf(api.Unavailable, "the leader at %s gave no answer, and the request may or may not have taken effect: %.300v", now.other.URL, err))
	}
	return nil
}

// send passes on only the headers that the API reads.
func (s *Server) send(ctx context.Context, request *http.Request, leader *store.Leader) (*http.Response, error) {
	place, err := url.Parse(leader.URL)
	if err != nil {
		return nil, errors.New("that is no URL")
	}
	target := *request.URL
	target.Scheme, target.Host = "https", place.Host
	outgoing := (&http.Request{Method: request.Method, URL: &target, Header: http.Header{}, ContentLength: request.ContentLength}).WithContext(ctx)
	if request.ContentLength != 0 {
		outgoing.Body = io.NopCloser(request.Body) // A try that never connects leaves it for the next.
	}
	for _, name := range []string{"Authorization", "Content-Type", "Accept", "Accept-Encoding"} {
		outgoing.Header[name] = request.Header[name]
	}
	outgoing.Header.Set(termHeader, strconv.FormatInt(leader.Term, 10))
	if user, isAdmin := s.localAdmin(request); isAdmin {
		outgoing.Header.Set(adminHeader, url.QueryEscape(string(user)))
	}
	if asksForStream(request) {
		outgoing.Header.Set("Connection", "Upgrade")
		outgoing.Header.Set("Upgrade", api.StreamProtocol)
		return s.trust.Load().streamPeers.RoundTrip(outgoing)
	}
	return s.trust.Load().peers.RoundTrip(outgoing)
}
