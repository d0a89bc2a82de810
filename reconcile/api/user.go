package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// The routes about users.
const (
	// DisabledUsersRoute answers with a []DisabledUser, by name.
	DisabledUsersRoute Route = "GET /v1/users/disabled"
	// DisableUserRoute takes a DisableRequest, and answers with a DisableResult.
	DisableUserRoute Route = "POST /v1/users/disable"
	// EnableUserRoute takes an EnableRequest, and answers with {}.
	EnableUserRoute Route = "POST /v1/users/enable"
)

// EventUser is the act of disabling or enabling a user.
const EventUser EventKind = "user"

// DisabledUser is someone who can have no token, and none of whose jobs starts.
type DisabledUser struct {
	Name schema.UserName `json:"name"`
	At   time.Time       `json:"at"`
	By   schema.UserName `json:"by,omitempty"`
}

// DisableRequest revokes a user's tokens, and keeps their jobs from starting. It may be repeated.
type DisableRequest struct {
	Name schema.UserName `json:"name"`
	// CancelJobs also cancels their live jobs, but for declared ones.
	CancelJobs bool `json:"cancel_jobs,omitempty"`
}

// DisableResult says what this request has done, and what is left.
type DisableResult struct {
	Revoked   []TokenInfo    `json:"revoked"`
	Cancelled []schema.JobID `json:"cancelled"`
	// Running and Waiting count the user's jobs that are left.
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	// WasDisabled says that the user was so before, as when a request is sent again.
	WasDisabled bool `json:"was_disabled,omitempty"`
}

// EnableRequest lets a user's jobs start again. Their old tokens stay revoked.
type EnableRequest struct {
	Name schema.UserName `json:"name"`
	Key  IdempotencyKey  `json:"key,omitempty"`
}
