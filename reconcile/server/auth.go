package server

import (
	"net/http"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
)

// audience is the roles that may call a route.
type audience []api.Role

var (
	// anyone needs no token.
	anyone     audience
	admins     = audience{api.AdminRole}
	operators  = audience{api.AdminRole, api.OperatorRole}
	planners   = audience{api.AdminRole, api.OperatorRole, api.PlannerRole, api.ViewerRole}
	submitters = audience{api.AdminRole, api.OperatorRole, api.UserRole}
	readers    = audience{api.AdminRole, api.OperatorRole, api.PlannerRole, api.ViewerRole, api.UserRole}
	// jobReaders and jobOwners add tasks to readers and submitters. They are for the routes that
	// show or change only the jobs that their caller reaches.
	jobReaders = append(slices.Clip(readers), api.TaskRole)
	jobOwners  = append(slices.Clip(submitters), api.TaskRole)
	agents     = audience{api.AdminRole, api.NodeRole}
	joiners    = audience{api.AdminRole, api.NodeRole, api.JoinRole}
	holders    = audience{api.AdminRole, api.OperatorRole, api.PlannerRole, api.ViewerRole, api.UserRole, api.NodeRole, api.JoinRole, api.TaskRole}
)

// maxUserRequestBytes bounds a user's body on any route.
const maxUserRequestBytes = 16 << 20

func (a audience) String() string {
	var names []string
	for _, role := range a {
		if role != api.TaskRole { // No one can get a token of that role.
			names = append(names, string(role))
		}
	}
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// authorize returns the caller, if the route is open to it. current is nil if this server does not lead.
func (s *Server) authorize(request *http.Request, needs audience, current *leader.Leader) (auth.Caller, error) {
	if needs == nil {
		return auth.Caller{}, nil
	}
	caller, err := s.identify(request, current)
	switch {
	case err != nil:
		return caller, err
	case caller.IsTask() && !slices.Contains(needs, api.TaskRole):
		return caller, api.Errorf(api.Forbidden, "this takes the role %s, and a task's token reaches only its own job", needs)
	case !slices.Contains(needs, caller.RouteRole()):
		return caller, api.Errorf(api.Forbidden, "this takes the role %s, and the token of %s has the role %s", needs, caller.Name, caller.Role)
	case caller.Role == api.NodeRole && request.PathValue("node") != "" && request.PathValue("node") != string(caller.Name):
		return caller, api.Errorf(api.Forbidden, "this token is the credential of node %s, and speaks for no other", caller.Name)
	}
	return caller, nil
}

func (s *Server) identify(request *http.Request, current *leader.Leader) (auth.Caller, error) {
	if name, isAdmin := s.localAdmin(request); isAdmin {
		return auth.Caller{Role: api.AdminRole, Name: name}, nil
	}
	switch secret := bearer(request); {
	case secret == "":
		return auth.Caller{}, api.Errorf(api.Unauthorized, "the request has no token")
	case current == nil: // Only a leader knows the tokens.
		return auth.Caller{}, s.whyNotLeading()
	default:
		return current.Identify(request.Context(), secret)
	}
}

// whileValid ends a download with its caller's token.
type whileValid struct {
	http.ResponseWriter
	caller auth.Caller
}

func (w whileValid) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w whileValid) Write(data []byte) (int, error) {
	if err := w.caller.Check(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

// isChange tells a route whose answer must reach a caller that has since lost its token, because
// the request took effect, from one that only shows or streams something.
func (r route) isChange() bool {
	return !strings.HasPrefix(string(r.pattern), http.MethodGet) && !slices.Contains(r.needs, api.NodeRole)
}
