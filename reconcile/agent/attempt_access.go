//go:build linux

package agent

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
)

// addAccess lets a task call the cluster as its agent does: at the same address, and trusting the
// same CA. The two are defaults, so that a job's env_file can name another cluster or token.
func (a *agent) addAccess(assignment *protocol.Assignment) {
	if assignment.Token == "" {
		return
	}
	caller := a.caller.Load()
	_, fingerprint := caller.RenewedToken().Split()
	assignment.Defaults[api.ServerVariable] = caller.Address()
	assignment.Defaults[api.TokenVariable] = string(assignment.Token.Trusting(fingerprint))
}
