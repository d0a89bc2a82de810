package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// role is what a token is for.
type role string

const (
	// anyone needs no token.
	anyone       role = "anyone"
	viewerRole   role = "viewer"
	userRole     role = "user"
	operatorRole role = "operator"
	nodeRole     role = "node"
	// adminRole includes every other.
	adminRole role = "admin"
)

// caller is the holder of a token.
type caller struct {
	role role
	user schema.UserName
}

func (c caller) has(needed role) bool {
	return needed == anyone || needed == c.role || c.role == adminRole
}

func (s *Server) authorize(request *http.Request, needed role) (caller, error) {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	holder := caller{role: anyone}
	if strings.EqualFold(scheme, "Bearer") && sameToken(api.Token(token), s.options.AdminToken) {
		holder = caller{role: adminRole, user: s.options.AdminUser}
	}
	switch {
	case holder.has(needed):
		return holder, nil
	case token == "":
		return holder, refuse(api.Unauthorized, "the request has no token")
	default:
		return holder, refuse(api.Unauthorized, "the server does not accept this token")
	}
}

// sameToken compares digests, so that its time tells nothing of a token, not even its length.
func sameToken(a, b api.Token) bool {
	first, second := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(first[:], second[:]) == 1
}
