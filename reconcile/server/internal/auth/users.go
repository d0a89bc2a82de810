package auth

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

// Users knows who is disabled. Only the loop touches it.
type Users struct {
	round    *round.Round
	disabled map[schema.UserName]store.DisabledUser
}

// NewUsers takes in the stored ones.
func NewUsers(stored []store.DisabledUser, current *round.Round) *Users {
	u := &Users{round: current, disabled: map[schema.UserName]store.DisabledUser{}}
	for _, user := range stored {
		u.disabled[user.Name] = user
	}
	return u
}

// IsDisabled reports whether a user is.
func (u *Users) IsDisabled(name schema.UserName) bool {
	_, isDisabled := u.disabled[name]
	return isDisabled
}

// Disabled returns the names of those who are, in order.
func (u *Users) Disabled() []schema.UserName { return slices.Sorted(maps.Keys(u.disabled)) }

// List describes them.
func (u *Users) List() []api.DisabledUser {
	users := []api.DisabledUser{}
	for _, name := range u.Disabled() {
		users = append(users, api.DisabledUser(u.disabled[name]))
	}
	return users
}

// Disable takes a user who is not.
func (u *Users) Disable(caller Caller, name schema.UserName) {
	u.disabled[name] = store.DisabledUser{Name: name, At: u.round.Now, By: caller.Name}
	u.round.Batch.PutDisabledUser(u.disabled[name])
}

// Enable takes a user who is disabled.
func (u *Users) Enable(name schema.UserName) {
	delete(u.disabled, name)
	u.round.Batch.DeleteDisabledUser(name)
}

// IsPersons reports whether a token of some role is a user's. Those of nodes have names too.
func IsPersons(role api.Role) bool { return role != api.NodeRole && role != api.JoinRole }

// IDsOf returns the ids of a user's tokens.
func (ts *Tokens) IDsOf(user schema.UserName) (ids []string) {
	for _, held := range ts.byName[user] {
		if IsPersons(api.Role(held.Role)) {
			ids = append(ids, string(held.id()))
		}
	}
	return ids
}
