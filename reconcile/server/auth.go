package server

import (
	"net/http"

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
	holder := caller{role: anyone}
	if user, isAdmin := s.localAdmin(request); isAdmin {
		holder = caller{role: adminRole, user: user}
	}
	switch {
	case holder.has(needed):
		return holder, nil
	case bearer(request) == "":
		return holder, refuse(api.Unauthorized, "the request has no token")
	default:
		return holder, refuse(api.Unauthorized, "the server does not accept this token")
	}
}
