package protocol

import "github.com/clusterctl/clusterctl/schema"

// ReadyTest says when a service's attempt serves. It has a Port or a Command, and needs schema.FeatureReadiness.
type ReadyTest struct {
	// Port must take a connection. With a Path, it must answer a GET of that with a status below 400.
	Port schema.Port `json:"port,omitempty"`
	Path string      `json:"path,omitempty"`
	// Command must exit with 0 in the task.
	Command []string `json:"command,omitempty"`
}

// ReadyResult is what the last try of a ReadyTest gave. Only an attempt that was given a test reports one,
// so a server that knows of none never gets it.
type ReadyResult struct {
	Passed bool `json:"passed,omitempty"`
	// Failure is shown to every reader, so it quotes neither the test nor what the task has answered.
	Failure string `json:"failure,omitempty"`
}
