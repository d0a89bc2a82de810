package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/schema"
)

// The headers of a forwarded request. They count only on a connection from a server of the cluster.
const (
	// termHeader is the term of the leader that the request is meant for.
	termHeader = "Clusterctl-Term"
	// adminHeader names a caller that holds the admin token of the forwarding server.
	adminHeader = "Clusterctl-Admin"
)

// bearer returns the part of a request's token that servers check, or "".
func bearer(request *http.Request) api.Token {
	secret, _ := wholeBearer(request).Split()
	return secret
}

// wholeBearer returns a request's token with its fingerprint.
func wholeBearer(request *http.Request) api.Token {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return api.Token(token)
}

// localAdmin returns the name of the caller, if it holds the token of the data directory of the
// server that it called.
func (s *Server) localAdmin(request *http.Request) (schema.UserName, bool) {
	if certs.IsPeer(request.TLS) {
		user, err := url.QueryUnescape(request.Header.Get(adminHeader))
		return schema.UserName(user), err == nil && request.Header[adminHeader] != nil
	}
	secret, _ := s.options.AdminToken.Split()
	return s.options.AdminUser, sameToken(bearer(request), secret)
}

// fingerprint is what new tokens carry.
func (s *Server) fingerprint() api.Fingerprint {
	if s.operator != nil {
		return s.operator.Fingerprint()
	}
	return s.trust.Load().Current.Fingerprint()
}

// sameToken compares digests, so that its time tells nothing of a token, not even its length.
func sameToken(a, b api.Token) bool {
	first, second := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(first[:], second[:]) == 1
}
