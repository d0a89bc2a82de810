package store

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const disabledUserPrefix = recordPrefix + "disabled-users/"

// DisabledUser is someone who has no token, and none of whose jobs starts.
type DisabledUser struct {
	Name schema.UserName `json:"name"`
	At   time.Time       `json:"at"`
	By   schema.UserName `json:"by,omitempty"`
}

// PutDisabledUser stores that a user is disabled.
func (b *Batch) PutDisabledUser(user DisabledUser) {
	put(b, disabledUserPrefix+string(user.Name), user)
}

// DeleteDisabledUser stores that a user no longer is.
func (b *Batch) DeleteDisabledUser(name schema.UserName) { b.set(disabledUserPrefix+string(name), nil) }
