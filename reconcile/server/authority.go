package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
)

const (
	// authorityHeader tells a standby the leader's store.Authority.Revision, so that it follows a
	// rotation before it passes on an answer that tells of one.
	authorityHeader = "Clusterctl-Authority"
	// rewatchPause separates a watch of the CA that has failed from the next.
	rewatchPause = time.Second

	maxCARequestBytes = 4 << 10
)

// trust is what a server has made of one revision of the cluster's CA. It never changes.
type trust struct {
	*certs.Authorities
	generation store.Generation
	revision   int64
	// peers and streamPeers call the other servers.
	peers, streamPeers *http.Transport
}

func (t *trust) closeIdleConnections() {
	t.peers.CloseIdleConnections()
	t.streamPeers.CloseIdleConnections()
}

// CA returns the certificates of the cluster's own CAs in PEM, and the newest's fingerprint. A token
// with that fingerprint trusts the server at any address, whatever certificate the operator gives it.
func (s *Server) CA() ([]byte, api.Fingerprint) {
	now := s.trust.Load()
	return now.PEM(), now.Current.Fingerprint()
}

// adoptAuthority makes the server use a stored CA, unless it has that or a later one.
func (s *Server) adoptAuthority(stored store.Authority) error {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	last := s.trust.Load()
	if last != nil && last.revision >= stored.Revision() {
		return nil
	}
	authorities, err := certs.NewAuthorities(stored, s.place.names)
	if err != nil {
		return err
	}
	s.trust.Store(&trust{
		Authorities: authorities, generation: stored.Generation, revision: stored.Revision(),
		peers: newPeerTransport(certs.Forwarding(authorities.Current)), streamPeers: newStreamTransport(certs.Forwarding(authorities.Current)),
	})
	if last == nil {
		return nil
	}
	last.closeIdleConnections()
	s.options.Logger.Info("the cluster's CA has changed", "fingerprint", authorities.Current.Fingerprint(), "overlap", stored.HasOverlap())
	if s.options.RecordCA == nil {
		return nil
	}
	if err := s.options.RecordCA(s.CA()); err != nil {
		s.options.Logger.Warn("cannot record the CA in the data directory; the next start tries again", "error", err)
	}
	return nil
}

func (s *Server) adoptAuthorityOrFail(stored store.Authority) {
	if err := s.adoptAuthority(stored); err != nil {
		s.fail(err)
	}
}

// followAuthority keeps a standby's CA up to date until the server closes.
func (s *Server) followAuthority() {
	for {
		_ = s.store.WatchAuthority(s.ctx, s.adoptUnlessReplaced) // The campaign reports an etcd that is away.
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(rewatchPause):
		}
	}
}

// adoptUnlessReplaced leaves alone the CA of an etcd that now holds other records than this server's.
func (s *Server) adoptUnlessReplaced(stored store.Authority) {
	if setback := s.setback.Load(); setback == nil || !errors.Is(*setback, store.ErrReplaced) {
		s.adoptAuthorityOrFail(stored)
	}
}

// rereadAuthority is for a sign of a rotation that the watch has not told of: that stays silent on a member
// of etcd that is paused. It leaves a failure to the next such sign.
func (s *Server) rereadAuthority() {
	_, _, _ = s.rereading.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(s.ctx, peerTimeout)
		defer cancel()
		stored, err := s.store.ReadAuthority(ctx)
		if err == nil {
			s.adoptAuthorityOrFail(stored)
		}
		return nil, err
	})
}

// catchUpWith takes the authorityHeader off the leader's answer, and acts on it.
func (s *Server) catchUpWith(answer http.Header) {
	revision, _ := strconv.ParseInt(answer.Get(authorityHeader), 10, 64) // It is missing before the first rotation.
	answer.Del(authorityHeader)
	if revision > s.trust.Load().revision {
		s.rereadAuthority()
	}
}

// sayAuthority tells a standby, and a caller whose token names the old CA, of a rotation.
func (s *Server) sayAuthority(answer http.Header, request *http.Request) {
	now := s.trust.Load()
	if now.Replaced == "" {
		return
	}
	if certs.IsPeer(request.TLS) {
		answer.Set(authorityHeader, strconv.FormatInt(now.revision, 10))
	}
	if _, named := wholeBearer(request).Split(); named == now.Replaced {
		answer.Set(api.NewCAHeader, string(now.Current.Fingerprint()))
	}
}

// refuseOutdatedPeers ends the rights of the connections that servers made before a rotation.
func (s *Server) refuseOutdatedPeers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		if !s.trust.Load().IsOutdatedPeer(request.TLS) {
			next.ServeHTTP(writer, request)
			return
		}
		s.sayAuthority(writer.Header(), request)
		writer.Header().Set("Retry-After", "0")
		s.respond(writer, nil, api.Errorf(api.Unavailable, "the cluster's CA has just been replaced, and the server that forwarded this had yet to follow"))
	})
}

// noteTrust lets the leader know which CA a caller's token names. A token with no fingerprint shows nothing.
func (s *Server) noteTrust(request *http.Request, caller auth.Caller, current *leader.Leader) {
	now := s.trust.Load()
	if now.Replaced == "" || current == nil {
		return
	}
	switch _, named := wholeBearer(request).Split(); named {
	case now.Replaced:
		current.NoteTrust(request.Context(), caller, now.generation-1)
	case now.Current.Fingerprint(), s.fingerprint():
		current.NoteTrust(request.Context(), caller, now.generation)
	}
}
