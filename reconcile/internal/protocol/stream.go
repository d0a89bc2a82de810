package protocol

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// StreamRoute takes id=ID of a StreamRequest, and upgrades the connection to the agent's end of that stream.
const StreamRoute api.Route = "GET /v1/agent/nodes/{node}/stream"

// StreamID ties an agent's connection to the client that waits for it.
type StreamID string

// StreamRequest asks an agent to call StreamRoute, or else to answer with a refusal. It may come more than once.
type StreamRequest struct {
	ID      StreamID         `json:"id"`
	Kind    api.StreamKind   `json:"kind"`
	Port    schema.Port      `json:"port,omitempty"`
	Attempt schema.AttemptID `json:"attempt"`
	// PlacedAt and User are those of the attempt's Assignment.
	PlacedAt time.Time       `json:"placed_at"`
	User     schema.UserName `json:"user,omitempty"`
	// Ended says that the attempt's end is stored.
	Ended bool `json:"ended,omitempty"`
	// MayEnterServerAccount says that the caller may reach a task that runs as the server's account.
	// Only the agent knows whether this one does.
	MayEnterServerAccount bool `json:"may_enter_server_account,omitempty"`
}
