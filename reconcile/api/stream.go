package api

import "github.com/clusterctl/clusterctl/schema"

// StreamRoute takes kind=KIND, task=N, attempt=N and port=NUMBER or port=NAME as in StreamQuery. It upgrades a
// connection of HTTP/1.1 to StreamProtocol, and names the attempt that it leads to in AttemptHeader.
const StreamRoute Route = "GET /v1/jobs/{job}/stream"

const (
	// StreamProtocol is the value of a stream's header Upgrade.
	StreamProtocol = "clusterctl-stream"
	// AttemptHeader holds the id of an attempt, as in "42.0.1".
	AttemptHeader = "Clusterctl-Attempt"
)

// StreamKind says what is at the task's end of a stream.
type StreamKind string

// The kinds of streams.
const (
	// PortStream is a TCP connection to a port that a process of the task listens on.
	PortStream StreamKind = "port"
	// PortCheck opens if a PortStream would, but makes no connection, and ends at once.
	PortCheck StreamKind = "port_check"
	// ExecStream leads to a process of the task.
	ExecStream StreamKind = "exec"
)

// StreamKinds lists them all.
var StreamKinds = []StreamKind{PortStream, PortCheck, ExecStream}

// StreamQuery asks for a stream to one of a job's tasks.
type StreamQuery struct {
	Kind StreamKind
	Task int
	// Attempt is 0 for the one that runs now.
	Attempt int
	// Port or PortName is for a PortStream or a PortCheck. A name is that of one of the job's ports, and means its first number.
	Port     schema.Port
	PortName schema.PortName
}
