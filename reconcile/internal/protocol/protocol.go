// Package protocol holds the messages between an agent and a server. Agents only dial out.
//
// Both sides speak by level: every report and every answer is the whole truth, so a lost or
// repeated message does no harm. An agent has one sync in flight at a time. When it has news,
// it abandons that one, answer and all, and sends the next.
package protocol

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Servers are upgraded before agents, so a server speaks every version from OldestVersion on, and
// an agent only its own. Version is raised by whatever an older server would refuse or misread.
// What an agent does with its orders is told by its node's schema.Feature list instead.
const (
	Version       = 3
	OldestVersion = 2
)

// The routes that agents call.
const (
	// JoinRoute takes a Join and answers with Joined. With a join token or an admin's it enrols
	// the node. With the node's credential it takes up the name, as each run of an agent does first.
	JoinRoute api.Route = "POST /v1/agent/nodes/{node}/join"
	// SyncRoute takes a Report, makes it durable, and answers with Orders once their revision
	// is not the report's, or else after a quarter of node_lost_after and at most api.LongPoll.
	// It is also the node's heartbeat.
	SyncRoute api.Route = "POST /v1/agent/nodes/{node}/sync"
	// LogRequestsRoute answers with a list of LogRequest once there is one, or after LogPoll.
	LogRequestsRoute api.Route = "POST /v1/agent/nodes/{node}/log-requests"
	// LogAnswerRoute takes a LogAnswer, and answers with {}.
	LogAnswerRoute api.Route = "POST /v1/agent/nodes/{node}/log-answers"
)

// LogPoll is how long a server holds a call of LogRequestsRoute. Those are pure cost while a cluster
// is idle, so it is as long as the usual minute of a proxy allows.
const LogPoll = 55 * time.Second

// AgentID is a random identity kept in an agent's directory. It tells a restarted agent
// from another machine that uses the same name.
type AgentID string

// Instance stands for one copy of an agent's directory in one boot of one machine. The directory's
// lock keeps two agents from having the same at once.
type Instance string

// Identity says which agent speaks.
type Identity struct {
	Protocol int      `json:"protocol"`
	Agent    AgentID  `json:"agent"`
	Instance Instance `json:"instance,omitempty"`
	// Cluster is the one that the agent's directory belongs to, or empty before its first
	// Orders. Another cluster refuses the report, since job ids mean nothing there.
	Cluster api.ClusterID `json:"cluster,omitempty"`
}

// Join asks for a node's name.
type Join struct {
	Identity
	// Credential is the hash of the secret to enrol, which the agent has saved.
	Credential api.TokenHash `json:"credential,omitempty"`
}

// Joined is the answer to a Join that was granted.
type Joined struct {
	// Enrolled says that the Join's Credential is the node's now. If not, the token that was sent is.
	Enrolled bool `json:"enrolled"`
	// Crowded asks the agent to use CrowdedPatience, since the cluster is large.
	Crowded bool `json:"crowded,omitempty"`
	// LostAfter is as in Orders, and is set only with Crowded.
	LostAfter schema.Duration `json:"lost_after,omitempty"`
}

// CrowdedPatience is the client's patience for an agent of a large cluster. At the usual pace, pings
// would be most of a server's work, and one that is busy for 2 seconds would have all its agents reconnect.
func CrowdedPatience(lostAfter schema.Duration) time.Duration {
	return min(time.Duration(lostAfter)/12, 10*time.Second)
}

// Report is the state of one node.
type Report struct {
	Identity
	// Sequence rises with every report of an agent, over its restarts too. A server ignores
	// the contents of a report that a later one has overtaken.
	Sequence uint64 `json:"sequence"`
	// Node is nil until discovery has ended. Until then, and while Leaving, the node gets no new task.
	Node    *schema.Node `json:"node,omitempty"`
	Leaving bool         `json:"leaving,omitempty"`
	// Faults holds the newest fault of each device of Node that has any.
	Faults FaultMarks `json:"faults,omitempty"`
	// Usage is the machine's measured CPU and memory, and Devices what its devices measure.
	// A change of either is no news, and waits for the next report.
	Usage   schema.Amount `json:"usage,omitempty"`
	Devices []DeviceUsage `json:"devices,omitempty"`
	// Attempts holds each attempt that may have a process, and each ended one that the
	// last Orders still assigned. Before its first Orders, an agent counts every attempt
	// that it has not yet seen dropped from Orders as assigned.
	Attempts []AttemptReport `json:"attempts"`
	// Lease is that of the last Orders, which the agent has passed on to its tasks, or 0 before the first.
	Lease schema.Duration `json:"lease,omitempty"`
	// Revision is that of the last Orders, or empty to be answered at once.
	Revision Revision `json:"revision,omitempty"`
}

// FaultMark orders the faults that one agent has seen. A later fault has a higher mark.
type FaultMark uint64

// FaultMarks holds a mark for each of some devices.
type FaultMarks map[schema.DeviceID]FaultMark

// DeviceUsage is what one device measures. Nil means unknown.
type DeviceUsage struct {
	Type schema.Resource `json:"type"`
	ID   schema.DeviceID `json:"id"`
	// MemoryUsed is in bytes, and Utilization from 0 to 1.
	MemoryUsed  *schema.Quantity `json:"memory_used,omitempty"`
	Utilization *float64         `json:"utilization,omitempty"`
}

// AttemptReport is the state of one attempt on its node.
type AttemptReport struct {
	ID        schema.AttemptID `json:"id"`
	StartedAt time.Time        `json:"started_at,omitzero"`
	// PlacedAt tells two attempts apart that a restore has given the same id.
	PlacedAt time.Time `json:"placed_at,omitzero"`
	// Folder is the working directory that was made for it, for as long as that exists.
	Folder string `json:"folder,omitempty"`
	// Frozen is how long it has been frozen in all. A change of it is no news.
	Frozen schema.Duration `json:"frozen,omitempty"`
	Ready  ReadyResult     `json:"ready,omitzero"`
	// Digest is what the node has found for the tag of its image. Pull and Pulled are as in schema.Attempt.
	Digest schema.Digest   `json:"digest,omitempty"`
	Pull   *schema.Pull    `json:"pull,omitempty"`
	Pulled schema.Duration `json:"pulled,omitempty"`
	// Idle is its assignment's IdleRule for as long as fresh readings show that it meets that, and else zero.
	Idle schema.IdleRule `json:"idle,omitzero"`
	// Exit is set only once every process of the attempt is gone.
	Exit *schema.Exit `json:"exit,omitempty"`
	// Usage is its measured CPU and memory. A change of it is no news, and waits for the next report.
	Usage schema.Amount `json:"usage,omitempty"`
}

// LogRequestID ties a LogAnswer to its LogRequest.
type LogRequestID string

// LogRequest asks a node for a page of output, as api.LogQuery does.
type LogRequest struct {
	ID      LogRequestID     `json:"id"`
	Attempt schema.AttemptID `json:"attempt"`
	Offset  int64            `json:"offset"`
	// Tail and Timestamps need schema.FeatureLogOptions.
	Tail       *int `json:"tail,omitempty"`
	Timestamps bool `json:"timestamps,omitempty"`
	// Wait is how long the agent may wait for output or for the attempt's end.
	Wait schema.Duration `json:"wait"`
	// Ended says that the attempt's end is stored. If not, an attempt that the agent does
	// not know is about to arrive, and counts as one with no output yet.
	Ended bool `json:"ended,omitempty"`
	// Stream, if set, asks for that instead of output. So an idle agent needs only the one poll.
	Stream *StreamRequest `json:"stream,omitempty"`
}

// LogAnswer is a page of output, or why there is none.
type LogAnswer struct {
	ID    LogRequestID `json:"id"`
	Page  api.LogPage  `json:"page"`
	Error string       `json:"error,omitempty"`
	// StreamRefusal answers a request for a stream. One that is taken gets no answer.
	StreamRefusal *api.Error `json:"stream_refusal,omitempty"`
}
