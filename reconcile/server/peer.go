package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// bearer returns the part of a request's token that servers check, or "".
func bearer(request *http.Request) api.Token {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	secret, _ := api.Token(token).Split()
	return secret
}

// localAdmin returns the name of the caller, if it holds the token of a server's data directory.
func (s *Server) localAdmin(request *http.Request) (schema.UserName, bool) {
	secret, _ := s.options.AdminToken.Split()
	return s.options.AdminUser, sameToken(bearer(request), secret)
}

// fingerprint is what new tokens carry.
func (s *Server) fingerprint() api.Fingerprint { return "" }

// sameToken compares digests, so that its time tells nothing of a token, not even its length.
func sameToken(a, b api.Token) bool {
	first, second := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(first[:], second[:]) == 1
}
