package protocol

import "github.com/clusterctl/clusterctl/schema"

// Signalling says which signals an attempt gets, and when. It may change while the attempt runs.
type Signalling struct {
	// StopSignal, if empty, is TERM.
	StopSignal schema.Signal  `json:"stop_signal,omitempty"`
	Warn       schema.Warning `json:"warn,omitempty"`
	// TimeLimit is the attempt's, or 0 for none.
	TimeLimit schema.Duration `json:"time_limit,omitempty"`
	// Age is how long ago the attempt was placed, so that the node's clock need not agree with the
	// leader's. It is set only for an attempt that is yet to start.
	Age schema.Duration `json:"age,omitempty"`
	// IsEvicted says that the task is stopped in order to go on later, so its Stop begins with the warning.
	IsEvicted bool `json:"is_evicted,omitempty"`
	// Sent holds the last signals that users have sent, also those that have been delivered.
	Sent []schema.SentSignal `json:"sent,omitempty"`
}
