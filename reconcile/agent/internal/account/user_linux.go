package account

import "github.com/clusterctl/clusterctl/reconcile/agent/internal/container"

// User returns the account in the form that a launcher takes.
func (a Account) User() container.User {
	return container.User{Name: string(a.Name), Home: a.Home, UID: a.UID, GID: a.GID, Groups: a.Groups}
}
