package api

import (
	"fmt"

	"github.com/clusterctl/clusterctl/schema"
)

// Error is the body of every answer whose status is not 2xx.
type Error struct {
	Code    ErrorCode `json:"code"`
	Message string    `json:"message"`
	// AwayNode is set if the request is Unavailable because that node is, so that no other server could do better.
	AwayNode schema.NodeName `json:"away_node,omitempty"`
}

// Errorf returns an *Error with a formatted message.
func Errorf(code ErrorCode, format string, arguments ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

// Error implements error.
func (e *Error) Error() string { return e.Message }

// ErrorCode is the stable part of an Error.
type ErrorCode string

// The kinds of errors, with their HTTP status.
const (
	// Invalid (400) is a request that can never succeed as it is.
	Invalid ErrorCode = "invalid"
	// Unauthorized (401) is a missing or wrong token.
	Unauthorized ErrorCode = "unauthorized"
	// Forbidden (403) is a valid token that does not allow the request.
	Forbidden ErrorCode = "forbidden"
	// NotFound (404) is an unknown job, node or route.
	NotFound ErrorCode = "not_found"
	// Conflict (409) is a request that the cluster's present state rules out.
	Conflict ErrorCode = "conflict"
	// WouldEvict (409) is an apply that would evict or stop jobs that were not approved.
	WouldEvict ErrorCode = "would_evict"
	// NotReady (409) is a task that has not started, or does not listen yet. A later request may succeed.
	NotReady ErrorCode = "not_ready"
	// Ended (410) is a task that is over.
	Ended ErrorCode = "ended"
	// TooLarge (413) is a request beyond a stated limit.
	TooLarge ErrorCode = "too_large"
	// Internal (500) is a bug in the server.
	Internal ErrorCode = "internal"
	// Unavailable (503) is a server that cannot answer now. A retry may succeed.
	Unavailable ErrorCode = "unavailable"
	// NoSpace (507) is a change that was refused because etcd or its disk is full.
	NoSpace ErrorCode = "no_space"
)
